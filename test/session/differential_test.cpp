// Random graphs, fused and unfused, against the reference. For a long run, or to repeat one seed:
//
//   VKFUSE_FIRST_SEED=1000 VKFUSE_GRAPHS=5000 build/test/session_test "[differential]"
//
// Failures are saved under VKFUSE_FAILURES (default: vkfuse-failures in the temporary folder). A long run
// uses the validation layer only with VKFUSE_VALIDATE=1.

#include <cstdio>
#include <cstdlib>
#include <set>

#include "base/error.hpp"
#include "formats/views.hpp"
#include "oracle.hpp"
#include "random_graph.hpp"
#include "reference/reference.hpp"
#include "shrink.hpp"
#include "support/catch.hpp"
#include "trial.hpp"

using namespace vkfuse;

namespace {

constexpr uint64_t kQuickGraphs = 50;
constexpr uint64_t kGraphsOnOneDevice = 100;  // which keeps every pipeline until it closes
constexpr uint64_t kMostFailures = 10;

std::optional<uint64_t> number_set_in(const char* variable) {
  const char* text = std::getenv(variable);
  return text ? std::optional(std::stoull(text)) : std::nullopt;
}

std::string explain(const Target& gpu, const Sample& sample, const Trial& trial, const std::string& fault,
                    const std::string& name) {
  const Sample small =
      shrink(sample, [&](const Sample& part) { return find_fault(gpu, part, trial).has_value(); });
  const char* given = std::getenv("VKFUSE_FAILURES");
  const std::filesystem::path folder =
      given ? given : std::filesystem::temp_directory_path() / "vkfuse-failures";
  return fmt::format("{} ({}): {}\n{}{}", name, to_string(trial),
                     find_fault(gpu, small, trial).value_or(fault), text_view(small.graph),
                     save_trial(gpu, small, trial, folder / name));
}

bool agrees(const Target& gpu, uint64_t seed) {
  const Sample sample = random_sample(seed);
  Random random(~seed);
  for (const bool fuse : {true, false}) {
    Trial trial = random_trial(random, fuse);
    if (sample.extremes == Extremes::all) trial.precision = Precision::fp32;
    if (const auto fault = find_fault(gpu, sample, trial)) {
      std::puts(explain(gpu, sample, trial, *fault, fmt::format("seed-{}", seed)).c_str());
      return false;
    }
  }
  return true;
}

}  // namespace

TEST_CASE("random graphs agree with the reference", "[differential]") {
  const std::optional<uint64_t> count = number_set_in("VKFUSE_GRAPHS");
  const uint64_t first = number_set_in("VKFUSE_FIRST_SEED").value_or(0);
  const uint64_t end = first + count.value_or(kQuickGraphs);
  uint64_t failures = 0;
  for (uint64_t seed = first; seed < end;) {
    const Target gpu({{"validate", count ? "0" : "1"}, {"no-cache", "1"}});
    for (const uint64_t stop = std::min(end, seed + kGraphsOnOneDevice); seed < stop; ++seed) {
      CAPTURE(seed);
      const bool agreed = agrees(gpu, seed);
      CHECK(agreed);
      failures += agreed ? 0 : 1;
      REQUIRE(failures < kMostFailures);
    }
    std::printf(
        "%s\n",
        fmt::format("seeds {} to {} on {}: {} failed", first, seed - 1, gpu.info()->name, failures).c_str());
    std::fflush(stdout);
  }
}

TEST_CASE("random graphs hold every kind of anchor") {
  std::set<std::string> ops;
  size_t with_several_outputs = 0;
  for (uint64_t seed = 0; seed < 300; ++seed) {
    const Graph graph = random_sample(seed).graph;
    for (const Node& node : graph.nodes) ops.insert(node.op);
    with_several_outputs += graph.outputs.size() > 1 ? 1 : 0;
  }
  for (const char* op :
       {"conv2d", "conv", "conv_transpose", "mat_mul", "max_pool", "average_pool", "reduce_mean", "softmax",
        "layer_normalization", "attention", "resize", "gather", "pad", "where", "grid_sample"}) {
    CAPTURE(op);
    CHECK(ops.contains(op));
  }
  CHECK(with_several_outputs > 60);
}

TEST_CASE("the oracle finds one element that is slightly wrong") {
  GraphMaker make(1);
  const Value y = make.op("conv2d", {make.input({1, 16, 9, 9}), make.weights({8, 16, 3, 3}, 0.1)});
  const Sample sample = make.finish({y});
  const auto accepts = [&](double error, Precision precision) {
    Tensor got = interpret(sample.graph, sample.inputs).at(y);
    got.set_double(100, got.get_double(100) + error);
    return !find_wrong_value(sample.graph, sample.graph.nodes, sample.inputs, {{y, got}}, precision);
  };
  CHECK(accepts(1e-6, Precision::fp32));
  CHECK_FALSE(accepts(2e-4, Precision::fp32));
  CHECK(accepts(2e-3, Precision::fp16));
  CHECK_FALSE(accepts(2e-2, Precision::fp16));
  CHECK_FALSE(accepts(std::nan(""), Precision::fp16));
}

TEST_CASE("a failure shrinks to the nodes that cause it") {
  GraphMaker make(1);
  const Value before = make.op("relu", {make.op("neg", {make.input({3})})});
  const Value cause = make.op("exp", {make.op("tanh", {before})});
  const Sample sample = make.finish({make.op("add", {cause, before}), before});
  const Sample small = shrink(sample, [](const Sample& part) {
    const auto is_cause = [](const Node& a, const Node& b) { return a.op == "tanh" && b.op == "exp"; };
    return std::ranges::adjacent_find(part.graph.nodes, is_cause) != part.graph.nodes.end();
  });
  CHECK(small.graph.nodes.size() == 2);
  CHECK(small.graph.outputs == Names{cause});
  CHECK(small.inputs.at(before) == make.tensor(before));
}
