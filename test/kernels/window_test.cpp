#include <cmath>

#include "kernels/variants.hpp"
#include "session/binding.hpp"
#include "session/loaded_plan.hpp"
#include "support/catch.hpp"

using namespace vkfuse;

TEST_CASE("depthwise convolution") {
  const auto [kernel, stride] = GENERATE(table<int64_t, int64_t>({{3, 1}, {5, 2}}));
  Net net;
  check_families(
      net.optimized({net.op("hardswish", {net.depthwise(net.stored({2, 22, 9, 7}), kernel, stride)})}),
      {"depthwise", "plane"});
}

TEST_CASE("convolution whose groups split a quad") {
  Net net;
  check_families(net.optimized({net.conv(net.stored({1, 6, 5, 5}), 9, 3, 1, 3)}), {"window"});
}

TEST_CASE("average pool with padding") {
  Net net;
  const Attrs attrs{
      {"kernel_shape", Ints{3, 3}}, {"strides", Ints{2, 2}}, {"pads", Ints{1, 1, 1, 1}}, {"ceil_mode", 1}};
  check_families(net.optimized({net.op("average_pool", {net.stored({1, 18, 8, 7})}, attrs)}), {"window"});
}

TEST_CASE("dilated depthwise convolution") {
  Net net;
  check_families(net.optimized({net.depthwise(net.stored({1, 10, 6, 7}), 3, 1, 2)}), {"window", "plane"});
}

TEST_CASE("a concat that is only a layout in memory") {
  Net net;
  const auto a = net.stored({2, 16, 4, 2});
  const auto b = net.depthwise(a);
  const auto two = net.op("concat", {a, b}, {{"axis", 1}});
  const auto three = net.op("concat", {two, net.stored({2, 10, 4, 2})}, {{"axis", 1}});
  const Graph graph = net.optimized({net.mean(two), net.mean(three)});
  CHECK(make_plan(graph, desktop_capabilities(), {.merging = Merging::never}).steps().size() == 5);
  check_families(graph, {"reduce"});
}

TEST_CASE("a max pool keeps NaN and both infinities") {
  const Graph graph =
      optimized_text("x = input float32[1,1,1,8]; y = max_pool(x, kernel_shape=[1,2], strides=[1,2])");
  const Tensor x = Tensor::from_doubles({DType::float32, {1, 1, 1, 8}}, {std::nan(""), 1, HUGE_VAL, -HUGE_VAL,
                                                                         -HUGE_VAL, -HUGE_VAL, 3e38, -3e38});
  LoadedPlan loaded(test_device(), graph, make_plan(graph, test_device().capabilities(), {}));
  const Tensor y = loaded.run({{"x", x}}).at("y");
  CHECK(std::isnan(y.get_double(0)));
  CHECK(y.get_double(1) == HUGE_VAL);
  CHECK(y.get_double(2) == -HUGE_VAL);
  CHECK(y.get_double(3) == x.get_double(6));
}

TEST_CASE("a max pool sees nothing in its padding, in floats or in codes") {
  const std::string window = GENERATE("kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]",
                                      "kernel_shape=[3,2], strides=[2,3], pads=[2,0,0,1], ceil_mode=1",
                                      "kernel_shape=[2,2], dilations=[3,2], pads=[1,1,1,1]");
  const std::string values = GENERATE("sub(x, 9)", "dequantize_linear(b, 0.3, int8[]{127})",
                                      "dequantize_linear(b, -0.3, int8[]{-128})");
  const std::string text = fmt::format(
      "x = input float32[2,6,10,11]; b = input int8[2,6,10,11]; y = max_pool({}, {})", values, window);
  check_families(optimized_text(text.c_str()), {"window"});
}

TEST_CASE("the reader of a tensor that no cache holds starts at its end") {
  const Graph graph = optimized_text(
      "x = input float32[1,8,1030,1040]; y = max_pool(max_pool(x, kernel_shape=[1,2]), kernel_shape=[2,2], "
      "strides=[3,3])");
  const Plan plan = make_plan(graph, test_device().capabilities(), {});
  REQUIRE(plan.steps().size() == 2);
  CHECK(plan.shaders[plan.steps()[1]->shader].source.find("GROUPS - 1u -") != std::string::npos);
  const Tensors inputs = random_inputs(graph);
  CHECK(LoadedPlan(test_device(), graph, plan, {.poison = true}).run(inputs) == interpret(graph, inputs));
}
