#include <cfloat>
#include <cmath>
#include <numbers>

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
  check_families(net.optimized({net.op("attention", operands)}), {"attention", "flash", "tiled-attention"});
}

TEST_CASE("attention of a few queries on a cache that grows") {
  Net net;
  const auto heads = [&](const auto& value) {
    return net.op("transpose", {net.reshape(value, {1, 2, 2, 20})}, {{"perm", Ints{0, 2, 1, 3}}});
  };
  const auto x = net.input({1, 2, 4});
  const auto joined = [&] {
    return net.op("concat", {net.input({1, 2, 143, 20}), heads(net.linear(x, 40))}, {{"axis", int64_t{2}}});
  };
  const Names operands{heads(net.linear(x, 40)), joined(), joined(), net.input({1, 1, 2, 145})};
  check_families(net.optimized({net.op("attention", operands)}), {"attention", "row"});
}

TEST_CASE("elementwise work with broadcasts") {
  Net net;
  check_families(
      net.optimized({net.op("sigmoid", {net.op("sub", {net.input({3, 1, 35}), net.input({9, 1})})})}),
      {"elementwise"});
}

TEST_CASE("gelu and erf are right at each value, far into the tails") {
  std::vector<double> values{-FLT_MAX, -1e20, -1e3, 1e3, 1e20, FLT_MAX};
  for (int i = -1280; i <= 1280; ++i) values.push_back(i / 64.0);
  Net net;
  const auto x = net.input({std::ssize(values)});
  const Graph graph = net.optimized({net.op("gelu", {x}), net.op("erf", {x})});
  const Tensors outputs =
      LoadedPlan(test_device(), graph, make_plan(graph, test_device().capabilities()))
          .run({{x, Tensor::from_doubles({DType::float32, {std::ssize(values)}}, values)}});
  const std::vector<double> gelus = outputs.at(graph.outputs[0]).to_doubles();
  const std::vector<double> erfs = outputs.at(graph.outputs[1]).to_doubles();
  for (size_t i = 0; i < values.size(); ++i) {
    const double value = values[i];
    const double gelu = value * std::erfc(-value / std::numbers::sqrt2) / 2;
    INFO(value);
    CHECK(std::abs(gelus[i] - gelu) <= 1e-7 + 3e-7 * std::abs(gelu));
    if (value >= -5) CHECK(std::abs(gelus[i] - gelu) <= 3e-3 * std::abs(gelu));
    CHECK(std::abs(erfs[i] - std::erf(value)) <= 3e-7);
  }
}

TEST_CASE("softmax of less than a quad") {
  const int64_t length = GENERATE(1, 2, 3);
  Net net;
  const auto x = net.input({1, length});
  check_families(net.optimized({net.op("softmax", {x}), net.op("log_softmax", {x})}), {"normalize"});
}

TEST_CASE("attention with heads of 40, on operands that are not halves") {
  Net net;
  check_families(net.optimized({net.op("attention", {net.input({1, 2, 21, 40}), net.input({1, 2, 70, 40}),
                                                     net.input({1, 2, 70, 10})})}),
                 {"flash", "tiled-attention"});
}

TEST_CASE("attention on keys that end early in their last stage") {
  const int64_t keys = GENERATE(65, 197);
  Net net;
  const Graph graph = net.optimized({net.op(
      "attention", {net.input({1, 1, 20, 16}), net.input({1, 1, keys, 16}), net.input({1, 1, keys, 16})})});
  const Names ran = check_variants(graph, {.precision = Precision::fp16, .family = "flash"});
  CHECK((ran == Names{"flash"}) == test_device().capabilities().matrix.has_value());
}

TEST_CASE("long rows are shared out among workgroups") {
  const std::string op = GENERATE("softmax", "rms_normalization", "layer_normalization", "arg_max");
  Net net;
  Names operands{net.input({2, 1101})};
  if (op.ends_with("normalization")) operands.push_back(net.weight({1101}));
  const Graph graph = net.optimized({net.op(op, operands, {{"axis", 1}})});
  const Plan plan = make_plan(graph, test_device().capabilities());
  CHECK(std::ranges::any_of(plan.steps()[0]->candidates,
                            [](const Candidate& variant) { return variant.demand.rounds > 1; }));
  CHECK(check_variants(graph, {}).size() == 1);
}

TEST_CASE("running sums, across the lanes and without them") {
  Net net;
  const auto along = [&](double axis) { return net.constant(Tensor::scalar(DType::int64, axis)); };
  const Graph graph =
      net.optimized({net.op("cum_sum", {net.input({1100}), along(0)}, {{"reverse", 1}}),
                     net.op("cum_sum", {net.input({2, 70, 6}), along(1)}, {{"exclusive", 1}})});
  CHECK(check_variants(graph, {}) == Names{"scan"});
}

TEST_CASE("the first few of a row with ties, and all of it") {
  Net net;
  const auto top = [&](const Shape& shape, int64_t k, int64_t largest) {
    const auto ties = net.op(
        "round", {net.op("mul", {net.input(shape), net.constant(Tensor::scalar(DType::float32, 32))})});
    return net.op("arg_top_k", {ties, net.constant(Tensor::list({k}))}, {{"axis", 1}, {"largest", largest}});
  };
  CHECK(check_variants(net.optimized({top({2, 1100}, 5, 1), top({1, 300, 2}, 300, 0)}), {}) == Names{"rank"});
}

TEST_CASE("attention of one query reads grouped heads once") {
  Net net;
  const auto grouped = [&] {
    return net.reshape(
        net.op("expand", {net.input({1, 2, 1, 70, 8}), net.constant(Tensor::list({1, 2, 3, 70, 8}))}),
        {1, 6, 70, 8});
  };
  const Graph graph = net.optimized({net.op("attention", {net.input({1, 6, 1, 8}), grouped(), grouped()})});
  const Plan plan = make_plan(graph, desktop_capabilities());
  CHECK(std::ranges::any_of(plan.steps()[0]->candidates,
                            [](const Candidate& variant) { return variant.name.ends_with("sharers3"); }));
  check_families(graph, {"row"});
}
