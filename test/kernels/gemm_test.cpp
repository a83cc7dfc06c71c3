#include "kernels/variants.hpp"
#include "support/catch.hpp"

using namespace vkfuse;

TEST_CASE("pointwise convolution, with ragged tiles and a residual") {
  Net net;
  const auto x = net.stored({1, 72, 7, 5});
  check_families(net.optimized({net.op("relu", {net.op("add", {net.conv(x, 72), x})})}),
                 {"dot", "fma", "lanes", "staged", "tiled", "direct", "twofold"});
}

TEST_CASE("every candidate of a small pointwise convolution") {
  Net net;
  const Graph graph = net.optimized({net.op("hardswish", {net.conv(net.stored({1, 20, 1, 3}), 6)})});
  CHECK(check_variants(graph, {.precision = Precision::fp16, .all = true}).size() >= 3);
}

TEST_CASE("strided 3x3 convolution over a batch") {
  Net net;
  check_families(net.optimized({net.conv(net.stored({2, 32, 9, 8}), 22, 3, 2)}),
                 {"dot", "fma", "lanes", "staged", "tiled"});
}

TEST_CASE("a stem, which reads the input as the host wrote it") {
  Net net;
  check_families(net.optimized({net.mean(net.conv(net.input({1, 3, 13, 12}), 16, 5, 2))}),
                 {"fma", "lanes", "staged", "tiled"});
}

TEST_CASE("grouped and dilated convolution") {
  Net net;
  check_families(net.optimized({net.conv(net.stored({1, 24, 4, 3}), 24, 3, 1, 3, 2)}),
                 {"fma", "lanes", "staged"});
}

TEST_CASE("transposed convolution") {
  Net net;
  const auto y = net.op("conv_transpose", {net.stored({1, 8, 2, 3}), net.weight({8, 5, 3, 3}, 18)},
                        {{"strides", Ints{2, 2}}});
  check_families(net.optimized({y}), {"fma", "lanes", "staged"});
}

TEST_CASE("linear layer over tokens") {
  Net net;
  check_families(net.optimized({net.op("gelu", {net.linear(net.stored({1, 19, 48}, 2), 35)})}),
                 {"fma", "lanes", "tiled"});
}

TEST_CASE("product of two values, with a broadcast batch") {
  Net net;
  check_families(net.optimized({net.op("mat_mul", {net.input({2, 3, 5, 9}), net.input({3, 9, 7})})}),
                 {"dot", "fma", "lanes"});
}

TEST_CASE("product of two values that spans several tiles and ends in the middle of a stage") {
  Net net;
  check_families(net.optimized({net.op("mat_mul", {net.input({2, 1, 37, 70}), net.input({2, 70, 21})})}),
                 {"tiled"});
}

TEST_CASE("grouped convolution whose groups are not whole blocks of channels") {
  Net net;
  check_families(net.optimized({net.conv(net.stored({1, 12, 5, 4}), 40, 3, 1, 2)}), {"tiled"});
}

TEST_CASE("3x3 convolution in strips that do not divide its height") {
  Net net;
  check_families(net.optimized({net.op("relu", {net.conv(net.stored({2, 32, 7, 5}), 24, 3)})}),
                 {"direct-strips", "twofold-strips"});
}

TEST_CASE("transposed convolution whose padding shifts its phases") {
  Net net;
  const auto y = net.op("conv_transpose", {net.stored({2, 8, 5}), net.weight({8, 4, 7}, 18)},
                        {{"strides", Ints{3}}, {"pads", Ints{4, 1}}, {"group", 2}});
  check_families(net.optimized({y}), {"fma", "lanes"});
}
