#include <cfloat>

#include "kernels/variants.hpp"
#include "support/catch.hpp"

using namespace vkfuse;

TEST_CASE("means across the lanes and along them") {
  Net net;
  const auto x = net.stored({2, 22, 7, 5});
  check_families(net.optimized({net.mean(x), net.mean(x, {1})}), {"reduce"});
}

TEST_CASE("softmax and layer norm") {
  Net net;
  const auto x = net.stored({3, 5, 70}, 2);
  check_families(net.optimized({net.op("softmax", {x}), net.op("log_softmax", {x}, {{"axis", 1}})}),
                 {"normalize"});
}

TEST_CASE("attention, with keys and queries that do not fill a fragment") {
  const bool masked = GENERATE(false, true);
  Net net;
  const auto x = net.input({1, 37, 4});
  Names operands;
  for (int i = 0; i < 3; ++i) {
    operands.push_back(
        net.op("transpose", {net.reshape(net.linear(x, 32), {1, 37, 2, 16})}, {{"perm", Ints{0, 2, 1, 3}}}));
  }
  if (masked) {
    // The lowest float, as exporters write it, on the first keys of every query and on all keys of some.
    std::vector<double> mask(size_t{37} * 37);
    for (size_t i = 0; i < mask.size(); ++i)
      mask[i] = i % 37 < 2 * (i / 37) ? -FLT_MAX : 0.01 * static_cast<double>(i % 37);
    operands.push_back(net.constant(Tensor::from_doubles({DType::float32, {1, 1, 37, 37}}, mask)));
  }
  check_families(net.optimized({net.op("attention", operands)}), {"attention", "flash"});
}

TEST_CASE("attention of a few queries on a cache that grows") {
  Net net;
  const auto heads = [&](const auto& value) {
    return net.op("transpose", {net.reshape(value, {1, 2, 2, 20})}, {{"perm", Ints{0, 2, 1, 3}}});
  };
  const auto x = net.input({1, 2, 4});
  const auto joined = [&] {
    return net.op("concat", {net.input({1, 2, 43, 20}), heads(net.linear(x, 40))}, {{"axis", int64_t{2}}});
  };
  const Names operands{heads(net.linear(x, 40)), joined(), joined(), net.input({1, 1, 2, 45})};
  check_families(net.optimized({net.op("attention", operands)}), {"attention", "row"});
}

TEST_CASE("elementwise work with broadcasts") {
  Net net;
  check_families(
      net.optimized({net.op("sigmoid", {net.op("sub", {net.input({3, 1, 35}), net.input({9, 1})})})}),
      {"elementwise"});
}

TEST_CASE("softmax of less than a quad") {
  const int64_t length = GENERATE(1, 2, 3);
  Net net;
  const auto x = net.input({1, length});
  check_families(net.optimized({net.op("softmax", {x}), net.op("log_softmax", {x})}), {"normalize"});
}
