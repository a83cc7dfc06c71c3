#include "kernels/variants.hpp"
#include "support/catch.hpp"

using namespace vkfuse;

TEST_CASE("depthwise convolution") {
  const auto [kernel, stride] = GENERATE(table<int64_t, int64_t>({{3, 1}, {5, 2}}));
  Net net;
  check_families(net.optimized({net.op("hardswish", {net.depthwise(net.stored({2, 22, 9, 7}), kernel, stride)})}), {"depthwise"});
}

TEST_CASE("convolution whose groups split a quad") {
  Net net;
  check_families(net.optimized({net.conv(net.stored({1, 6, 5, 5}), 9, 3, 1, 3)}), {"window"});
}

TEST_CASE("average pool with padding") {
  Net net;
  const Attrs attrs{{"kernel_shape", Ints{3, 3}}, {"strides", Ints{2, 2}}, {"pads", Ints{1, 1, 1, 1}}, {"ceil_mode", 1}};
  check_families(net.optimized({net.op("average_pool", {net.stored({1, 18, 8, 7})}, attrs)}), {"window"});
}
