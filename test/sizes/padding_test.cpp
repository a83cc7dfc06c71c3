// Random graphs, padded once and run on random live sizes, against the reference on those sizes. For a long
// run:
//
//   VKFUSE_FIRST_SEED=1000 VKFUSE_GRAPHS=5000 build/test/sizes_test "[random]"

#include <cstdlib>

#include "base/error.hpp"
#include "graph/graph_text.hpp"
#include "open_graph.hpp"
#include "reference/compare.hpp"
#include "reference/reference.hpp"
#include "session/binding.hpp"
#include "session/session.hpp"
#include "sizes/boxes.hpp"
#include "support/catch.hpp"

using namespace vkfuse;
using namespace vkfuse::test;

namespace {

constexpr int kRunsOfAGraph = 8;

uint32_t number_or(const char* variable, uint32_t fallback) {
  const char* text = std::getenv(variable);
  return text ? std::stoul(text) : fallback;
}

Givens givens_of(const Graph& graph, const Tensors& inputs) {
  Givens givens;
  for (const Input& input : graph.inputs)
    givens.push_back({&input, &inputs.at(input.name), &inputs.at(input.name).shape()});
  return givens;
}

// Each of these dimensions is fixed in one graph of four.
sizes::Assumptions assumptions_for(const Graph& graph, const NamedSizes& live, std::mt19937& random) {
  sizes::Assumptions assumed;
  std::map<std::string, sizes::Size> named;
  for (const auto& [name, size] : live) {
    named[name] = random() % 4 == 0 ? sizes::Size(size) : sizes::Size::symbol(assumed.live.size());
    assumed.live.push_back(size);
    assumed.capacity.push_back(name == "b" ? 4 : 12 + static_cast<int64_t>(random() % 5));
    assumed.symbol_names.push_back(name);
  }
  for (const Input& input : graph.inputs) {
    for (const Dim& dim : input.dims)
      assumed.inputs[input.name].push_back(is_open(dim) ? named.at(std::get<std::string>(dim))
                                                        : std::get<int64_t>(dim));
  }
  return assumed;
}

// Empty if the model refuses them.
std::optional<Tensors> attempt(const std::function<Tensors()>& run) {
  try {
    return run();
  } catch (const Error&) {
    return std::nullopt;
  }
}

// Returns how many runs were on other sizes than the first.
int check_graph(uint32_t seed, const Target* target) {
  std::mt19937 random(seed);
  const NamedSizes first = random_sizes(random);
  const std::string text = random_open_graph(random, first);
  INFO("seed " << seed << "\n" << text);
  const Graph graph = parse_graph_text(text);
  Names pins;
  std::optional<sizes::Padding> padding =
      sizes::pad_graph(graph, assumptions_for(graph, first, random), pins);
  if (!padding) return 0;
  Graph padded = padding->graph;
  infer_types(padded);
  std::optional<LoadedPlan> runner;
  if (target) {
    optimize(padded, {});
    runner.emplace(*target, padded, make_plan(padded, target->capabilities(), {}),
                   RunnerOptions{.poison = true});
  }
  Fitting fitting(std::move(*padding), givens_of(graph, inputs_at(graph, first, 0)));
  Tensors feed;
  int runs = 0;
  for (int tries = 0; tries < 300 && runs < kRunsOfAGraph; ++tries) {
    NamedSizes live = random_sizes(random);
    for (auto& [name, size] : live) size = tries == 0 || random() % 2 == 0 ? first.at(name) : size;
    const Tensors inputs = inputs_at(graph, live, tries);
    const Givens givens = givens_of(graph, inputs);
    if (!fitting.accepts(givens)) continue;
    INFO(fmt::format("at {}", live));
    const std::optional<Tensors> want = attempt([&] {
      Graph exact = graph;
      bind_inputs(exact, inputs);
      return interpret(exact, inputs);
    });
    fitting.fill(givens, feed, nullptr);
    const std::optional<Tensors> roomy =
        attempt([&] { return runner ? runner->run(feed) : interpret(padded, feed); });
    if (!roomy) continue;  // a Session then compiles for the live sizes
    REQUIRE(want);
    for (const auto& [name, answer] : *want) {
      REQUIRE(fitting.shape_of(fitting.output(name).dims) == answer.shape());
      Tensor got(answer.type());
      sizes::copy_box(roomy->at(name), answer.shape(), got);
      const double scale = std::max(range_of(answer).magnitude(), 1.0);
      const Difference difference = compare(
          name, got, answer, [&](int64_t, std::span<double> scales) { std::ranges::fill(scales, scale); });
      INFO(to_string(difference));
      REQUIRE(difference.error < (target ? 1e-3 : 1e-4));
    }
    runs += live != first ? 1 : 0;
  }
  return runs;
}

void check_graphs(uint32_t quick, const Target* target) {
  const uint32_t first = number_or("VKFUSE_FIRST_SEED", 0);
  const uint32_t count = number_or("VKFUSE_GRAPHS", quick);
  uint32_t runs = 0;
  for (uint32_t seed = first; seed < first + count; ++seed) runs += check_graph(seed, target);
  // Or else it pins so much that nothing is tested.
  CHECK(runs > count * kRunsOfAGraph * 2 / 3);
}

}  // namespace

TEST_CASE("a padded graph means what the model does, whatever lies in its spare room", "[random]") {
  check_graphs(300, nullptr);
}

TEST_CASE("and it does so on the device, in an arena full of NaN", "[random][device]") {
  const Target target({{"no-cache", "1"}});
  check_graphs(25, &target);
}

TEST_CASE("a large box is copied in pieces that end anywhere") {
  const Shape extent = GENERATE(Shape{3, 401, 333}, Shape{2, 450, 400}, Shape{1, 420, 400});
  Tensor from({DType::int32, {3, 450, 400}});
  for (int64_t i = 0; i < from.count(); ++i) from.set_int(i, i);
  Tensor got({DType::int32, extent});
  Workers workers(2);
  sizes::copy_box(from, extent, got, 0, &workers);
  Ints want;
  for (int64_t i = 0; i < from.count(); ++i) {
    if (i / 400 / 450 < extent[0] && i / 400 % 450 < extent[1] && i % 400 < extent[2]) want.push_back(i);
  }
  CHECK(got.to_ints() == want);
}
