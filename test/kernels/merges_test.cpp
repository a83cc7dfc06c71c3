#include "kernels/variants.hpp"
#include "reference/compare.hpp"
#include "session/loaded_plan.hpp"
#include "support/catch.hpp"

using namespace vkfuse;

namespace {

void check_merged(const Graph& graph, size_t anchors, const Names& families) {
  const Plan plan = make_plan(graph, desktop_capabilities(),
                              {.precision = Precision::fp16, .merging = Merging::always, .least_halves = 0});
  REQUIRE(std::ranges::any_of(plan.steps(), [&](const Step* step) {
    return static_cast<size_t>(std::ranges::count(step->merges, true, &Merge::taken)) == anchors - 1;
  }));
  check_families(graph, families, Merging::always);
}

}  // namespace

TEST_CASE("expansion and depthwise in bands") {
  Net net;
  const auto wide = net.op("hardswish", {net.conv(net.stored({2, 24, 9, 6}), 38)});
  check_merged(net.optimized({net.op("relu", {net.depthwise(wide, 3, 2)})}), 2, {"plane-fma", "plane-lanes"});
}

TEST_CASE("expansion, dilated depthwise and mean") {
  Net net;
  const auto y = net.op(
      "hardswish", {net.depthwise(net.op("sigmoid", {net.conv(net.stored({1, 32, 7, 5}), 20)}), 5, 1, 2)});
  check_merged(net.optimized({y, net.mean(y)}), 3, {"plane-fma", "plane-lanes"});
}

TEST_CASE("depthwise and mean") {
  Net net;
  check_merged(net.optimized({net.mean(net.op("relu", {net.depthwise(net.stored({2, 18, 6, 7}))}))}), 2,
               {"plane"});
}

TEST_CASE("depthwise into a pointwise convolution") {
  Net net;
  const auto x = net.stored({1, 18, 3, 2});
  const auto y = net.conv(net.op("sigmoid", {net.depthwise(x)}), 18);
  check_merged(net.optimized({net.op("add", {y, x})}), 2, {"fma", "lanes", "staged"});
}

TEST_CASE("squeeze and excite") {
  Net net;
  const auto hidden = net.op("sigmoid", {net.conv(net.mean(net.input({3, 70, 2, 2})), 10)});
  check_merged(net.optimized({net.op("hardsigmoid", {net.conv(hidden, 70)})}), 2, {"pair"});
}

TEST_CASE("a shortcut convolution along K") {
  const int64_t kernel = GENERATE(1, 3);
  Net net;
  const auto branch = net.stored({1, 12, 3, 2});
  const auto trunk = net.stored({1, 22, 5, 4});
  check_merged(net.optimized({net.op(
                   "relu", {net.op("add", {net.conv(branch, 14, kernel), net.conv(trunk, 14, 1, 2)})})}),
               2, {"fma", "lanes", "staged"});
}

TEST_CASE("a norm into a linear layer") {
  const std::string norm = GENERATE("layer_normalization", "rms_normalization");
  Net net;
  // The mean of each row is far above its deviation.
  const auto rows = net.op("add", {net.op("round", {net.stored({1, 19, 48}, 2)}),
                                   net.constant(Tensor::scalar(DType::float32, 100))});
  Names operands{rows, net.weight({48})};
  if (norm == "layer_normalization") operands.push_back(net.weight({48}));
  const auto tokens = net.op("transpose", {net.op(norm, operands)}, {{"perm", Ints{1, 0, 2}}});
  check_merged(net.optimized({net.linear(tokens, 22)}), 2, {"lanes", "direct"});
}

TEST_CASE("a norm into a linear layer, and on to a residual sum") {
  Net net;
  const auto normalized =
      net.op("layer_normalization", {net.stored({1, 19, 48}, 2), net.weight({48}), net.weight({48})});
  check_merged(net.optimized({net.op(
                   "add", {net.linear(net.op("relu", {net.linear(normalized, 22)}), 48), normalized})}),
               2, {"lanes", "direct"});
}

TEST_CASE("a norm of one row into a linear layer") {
  const std::string norm = GENERATE("layer_normalization", "rms_normalization");
  Net net;
  check_merged(net.optimized({net.linear(net.op(norm, {net.input({1, 1, 72}), net.weight({72})}), 22)}), 2,
               {"row-fma", "row-lanes", "row-twofold"});
}

TEST_CASE("a convolution goes on to a pointwise one") {
  const int64_t kernel = GENERATE(1, 3);
  Net net;
  const auto x = net.stored({2, 32, 7, 9});
  // The first result is stored too, and ends within a block.
  const auto hidden = net.op("sigmoid", {net.conv(x, 20, kernel)});
  const auto y = net.op("relu", {net.op("add", {net.conv(hidden, 32), x})});
  check_merged(net.optimized(kernel == 1 ? Names{y, hidden} : Names{y}), 2,
               {"chain-lanes", "chain-direct", "chain-patch", "chain-hybrid"});
}

TEST_CASE("a pool that a convolution goes on to keeps NaN and infinity") {
  Net net;
  const std::string x = net.input({1, 16, 9, 9});
  const Graph graph =
      net.optimized({net.op("max_pool", {net.conv(x, 16, 3)}, {{"kernel_shape", Ints{2, 2}}})});
  const Plan plan = make_plan(graph, test_device().capabilities(),
                              {.precision = Precision::fp16, .merging = Merging::always, .least_halves = 0});
  REQUIRE(plan.steps().size() == (test_device().capabilities().matrix ? 1 : 2));
  std::vector<double> values(graph.type_of(x).count(), 0.5);
  values[20] = NAN;
  values[60] = HUGE_VAL;
  const Tensors inputs{{x, Tensor::from_doubles(graph.type_of(x), values)}};
  CHECK(compare(LoadedPlan(test_device(), graph, plan).run(inputs), interpret(graph, inputs)).error < 3e-3);
}

TEST_CASE("a linear layer goes on to another") {
  Net net;
  const auto hidden = net.op("gelu", {net.linear(net.stored({3, 25, 24}, 2), 176)});
  check_merged(net.optimized({net.linear(hidden, 70)}), 2, {"chain-lanes", "chain-direct"});
}

TEST_CASE("a convolution goes on to a max pool") {
  const auto [input, kernel, stride, window, strides, pads, is_stored] =
      GENERATE(table<Shape, int64_t, int64_t, Ints, Ints, Ints, bool>(
          {{{2, 3, 37, 45}, 7, 2, {3, 3}, {2, 2}, {1, 1, 1, 1}, false},
           {{1, 16, 10, 22}, 3, 1, {2, 2}, {2, 2}, {0, 0, 0, 0}, true},
           {{2, 16, 9, 19}, 3, 1, {2, 3}, {3, 1}, {0, 2, 1, 0}, false}}));
  Net net;
  // Below zero, so that no padding could hide.
  const auto x = net.op("neg", {net.op("sigmoid", {net.conv(net.input(input), 38, kernel, stride)})});
  const auto y = net.op("max_pool", {x}, {{"kernel_shape", window}, {"strides", strides}, {"pads", pads}});
  Names families{"pooled-patch"};
  if (input[1] == 16) families.emplace_back("pooled-hybrid");
  check_merged(net.optimized(is_stored ? Names{y, x} : Names{net.op("tanh", {y})}), 2, families);
}
