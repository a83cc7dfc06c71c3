#include "plan/plan.hpp"

#include <algorithm>

#include "plan/net.hpp"
#include "support/catch.hpp"

using namespace vkfuse;

namespace {

// Inverted residual blocks with squeeze-and-excite, a side branch and a concat.
Graph small_cnn() {
  Net net;
  auto x = net.op("relu", {net.conv(net.input({1, 3, 56, 56}), 32, 3, 2)});
  for (int block = 0; block < 3; ++block) {
    const auto wide = net.op("hardswish", {net.depthwise(net.op("hardswish", {net.conv(x, 96)}))});
    const auto gate = net.op("hardsigmoid", {net.conv(net.op("relu", {net.conv(net.mean(wide), 24)}), 96)});
    x = net.op("add", {net.conv(net.op("mul", {wide, gate}), 32), x});
  }
  const auto both = net.op("concat", {net.conv(x, 16), net.conv(x, 48, 3)}, {{"axis", 1}});
  return net.optimized({net.mean(net.conv(both, 8, 3))});
}

bool overlap(const std::vector<Placed>& some, const std::vector<Placed>& others) {
  return std::any_of(some.begin(), some.end(), [&](const Placed& a) {
    return std::any_of(others.begin(), others.end(), [&](const Placed& b) {
      return a.region.buffer == b.region.buffer && a.region.offset < b.region.offset + b.region.bytes &&
             b.region.offset < a.region.offset + a.region.bytes;
    });
  });
}

Names variants_of(const Plan& plan) {
  Names variants;
  for (const Step* step : plan.steps()) variants.push_back(step->variant.name);
  return variants;
}

}  // namespace

TEST_CASE("steps between two barriers share no memory that one of them writes") {
  const Capabilities capabilities = GENERATE(Capabilities{}, desktop_capabilities());
  const Merging merging = GENERATE(Merging::never, Merging::always);
  const Graph graph = small_cnn();
  const Plan plan = make_plan(graph, capabilities, {.precision = Precision::fp16, .merging = merging});
  std::vector<const Step*> together;
  for (const Step* step : plan.steps()) {
    if (step->barrier) together.clear();
    CHECK_FALSE(overlap(step->outputs, step->inputs));
    for (const Step* other : together) {
      CHECK_FALSE((overlap(step->outputs, other->inputs) || overlap(step->outputs, other->outputs) ||
                   overlap(step->inputs, other->outputs)));
    }
    together.push_back(step);
    CHECK(step->bindings.size() <= capabilities.max_bindings);
  }
  CHECK(plan.cpu_node_count() == 0);
  CHECK(4 * plan.bytes_of(BufferRole::arena) <= 5 * plan.live_bytes);
}

TEST_CASE("independent branches have no barrier between them") {
  const Graph graph = small_cnn();
  const Plan plan = make_plan(graph, desktop_capabilities(), {.merging = Merging::never});
  const std::vector<const Step*> steps = plan.steps();
  REQUIRE(steps.size() == 23);
  CHECK(steps[19]->barrier);
  CHECK_FALSE(steps[20]->barrier);
  CHECK(steps[21]->barrier);
}

TEST_CASE("a head runs beside the trunk, as far as little memory allows") {
  const int heads = GENERATE(1, 40);
  Net net;
  const auto x = net.stored({1, 16, 8, 8});
  const auto chain = [&] { return net.conv(net.conv(x, 16, 3), 16, 3); };
  Names outputs{net.conv(chain(), 16, 3)};
  for (int head = 0; head < heads; ++head) outputs.push_back(chain());
  const Graph graph = net.optimized(outputs);
  const Plan plan = make_plan(graph, desktop_capabilities(), {.merging = Merging::never});
  if (heads == 1) CHECK(std::ranges::count(plan.steps(), true, &Step::barrier) == 3);
  CHECK(plan.live_bytes <= 8 * graph.type_of(x).count() * sizeof(float));
}

TEST_CASE("merging takes a squeeze-and-excite block from six dispatches to three") {
  const Graph graph = small_cnn();
  // The stem goes on to the first expansion, which saves one more.
  CHECK(make_plan(graph, desktop_capabilities(), {.precision = Precision::fp16}).steps().size() ==
        23 - 3 * 3 - 1);
}

TEST_CASE("choices pick a variant or decline a merge, and unknown ones are ignored") {
  const Graph graph = small_cnn();
  PlanOptions options{.precision = Precision::fp16};
  const Plan first = make_plan(graph, desktop_capabilities(), options);
  const Step& merged = *first.steps()[1];
  REQUIRE_FALSE(merged.merges.empty());
  options.choices = {{first.steps()[0]->key, "no such variant"}, {"no such key", kApart}};
  CHECK(variants_of(make_plan(graph, desktop_capabilities(), options)) == variants_of(first));
  options.choices = {{merged.key, merged.candidates.back().name}};
  CHECK(variants_of(make_plan(graph, desktop_capabilities(), options))[1] == merged.candidates.back().name);
  options.choices = {{merged.key, kApart}};
  CHECK(make_plan(graph, desktop_capabilities(), options).steps().size() == first.steps().size() + 3);
}

TEST_CASE("a merge gives way to a better one with the next layer, and choices give either plan again") {
  Net net;
  const auto wide = net.op("relu", {net.conv(net.conv(net.stored({1, 576, 7, 7}), 96), 576)});
  const Graph graph = net.optimized({net.depthwise(wide)});
  PlanOptions options{.precision = Precision::fp16, .merging = Merging::plausible};
  const Plan plan = make_plan(graph, desktop_capabilities(), options);
  REQUIRE(plan.steps().size() == 3);
  const Step& last = *plan.steps()[2];
  CHECK(last.variant.family == "plane-lanes");
  const auto undone = std::ranges::find(last.merges, false, &Merge::taken);
  REQUIRE(undone != last.merges.end());
  options.choices = {{undone->key, kMerged}};
  CHECK(make_plan(graph, desktop_capabilities(), options).steps()[1]->variant.family.starts_with("chain"));
  options.choices = {{last.key, kMerged}};
  CHECK(variants_of(make_plan(graph, desktop_capabilities(), options)) == variants_of(plan));
}

TEST_CASE("in fp32 a depthwise convolution stays with its expansion") {
  const int64_t side = GENERATE(7, 14);
  Net net;
  const auto wide = net.op("relu", {net.conv(net.stored({1, 80, side, side}), 200)});
  const Graph graph = net.optimized({net.conv(net.op("relu", {net.depthwise(wide)}), 80)});
  CHECK(make_plan(graph, desktop_capabilities()).steps()[1]->variant.family == "plane-fma");
}

TEST_CASE("kernels that were tuned apart stay apart, though their merge has no entry") {
  Net net;
  const Graph graph =
      net.optimized({net.conv(net.op("relu", {net.conv(net.stored({1, 32, 20, 20}), 32, 3)}), 32)});
  PlanOptions options{.precision = Precision::fp16};
  CHECK(make_plan(graph, desktop_capabilities(), options).steps().size() == 2);
  const Plan apart =
      make_plan(graph, desktop_capabilities(), {.precision = Precision::fp16, .merging = Merging::never});
  for (const Step* step : apart.steps()) options.choices[step->key] = step->variant.name;
  CHECK(variants_of(make_plan(graph, desktop_capabilities(), options)) == variants_of(apart));
}

TEST_CASE("a value that something else reads is never merged away") {
  Net net;
  const auto wide = net.op("relu", {net.conv(net.input({1, 8, 8, 8}), 16)});
  const bool as_output = GENERATE(false, true);
  const Graph graph = as_output ? net.optimized({net.depthwise(wide), wide})
                                : net.optimized({net.op("add", {net.depthwise(wide), wide})});
  CHECK(make_plan(graph, desktop_capabilities(), {.merging = Merging::always}).steps().size() == 2);
}

TEST_CASE("equal layers share a shader") {
  Net net;
  auto x = net.stored({1, 16, 8, 8});
  for (int layer = 0; layer < 4; ++layer) x = net.op("relu", {net.conv(x, 16, 3)});
  const Graph graph = net.optimized({x});
  const Plan plan = make_plan(graph, desktop_capabilities());
  CHECK(plan.steps().size() == 5);
  CHECK(plan.shaders.size() == 3);  // the pool, the inner layers, and the last, which writes for the host
  const auto offered = [&](size_t step) {
    std::vector<std::pair<std::string, double>> all;
    for (const Candidate& one : plan.steps()[step]->candidates) all.emplace_back(one.name, one.cost);
    return all;
  };
  CHECK(offered(1).size() > 64);
  CHECK(offered(3) == offered(1));
}

TEST_CASE("a kernel writes its result across the bus only if that keeps pace") {
  const auto is_written_across = [](int64_t depth) {
    Net net;
    const Graph graph = net.optimized({net.linear(net.input({1, depth}), 32768)});
    const Plan plan = make_plan(graph, desktop_capabilities());
    return std::ranges::any_of(plan.buffers, &BufferPlan::is_written_across);
  };
  CHECK(is_written_across(512));
  CHECK_FALSE(is_written_across(4));
}

TEST_CASE("every shape of product has a kernel on the weakest device") {
  const int64_t rows = GENERATE(1, 2, 70);
  const int64_t depth = GENERATE(1, 5, 300);
  const int64_t columns = GENERATE(1, 425);
  Net net;
  const Graph graph =
      net.optimized({net.op("mat_mul", {net.input({rows, depth}), net.input({depth, columns})})});
  CHECK(make_plan(graph, Capabilities{}).steps().size() == 1);
}
