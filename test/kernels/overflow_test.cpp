// Each graph multiplies a value by a gain that arrives at run time, and divides by it again on the way to a
// sigmoid.

#include <set>

#include "kernels/variants.hpp"
#include "plan/net.hpp"
#include "reference/compare.hpp"
#include "reference/reference.hpp"
#include "session/binding.hpp"
#include "session/promotion.hpp"
#include "support/catch.hpp"

using namespace vkfuse;

namespace {

struct GainedNet : Net {
  std::string gain = input({1});

  std::string raised(const std::string& x) { return op("mul", {x, gain}); }
  Graph finished(const std::string& x) { return optimized({op("sigmoid", {op("div", {x, gain})})}); }
};

// The families of the step that narrows `value`, each of which must notice it and lead to fp32's answer.
std::set<std::string> families_that_notice(const Graph& graph, const std::string& value,
                                           Merging merging = Merging::never, double gain = 1e7) {
  Capabilities capabilities = test_device().capabilities();
  capabilities.software = false;
  Tensors inputs = random_inputs(graph);
  inputs[graph.inputs[0].name] = Tensor::from_doubles({DType::float32, {1}}, {gain});
  const PlanOptions base{.precision = Precision::fp16, .merging = merging, .least_halves = 0};
  const Plan first = make_plan(graph, capabilities, base);
  const auto makes_it = [&](const Step* step) {
    return std::ranges::count(step->nodes, Names{value}, &Node::outputs) > 0;
  };
  const std::vector<const Step*> steps = first.steps();
  const auto step = std::ranges::find_if(steps, makes_it);
  REQUIRE(step != steps.end());
  std::set<std::string> tried;
  std::set<std::string> noticed;
  for (const Variant& variant : (*step)->candidates) {
    if (!tried.insert(variant.family).second) continue;
    INFO(variant.name);
    PlanOptions options = base;
    options.choices[(*step)->key] = variant.name;
    Tensors outputs;
    for (size_t round = 0;; ++round) {
      LoadedPlan runner(test_device(), graph, make_plan(graph, capabilities, options));
      runner.run(inputs, outputs);
      if (runner.overflowed().empty()) break;
      if (round == 0) noticed.insert(variant.family);
      promote(options.promoted, runner.overflowed(), round);
    }
    CHECK(compare(outputs, interpret(graph, inputs)).error < 5e-3);
  }
  return noticed;
}

void check_noticed(const std::set<std::string>& noticed, const Names& on_vectors,
                   const Names& on_matrices = {}) {
  for (const std::string& family : on_vectors) CHECK(noticed.contains(family));
  for (const std::string& family : on_matrices)
    CHECK(noticed.contains(family) == test_device().capabilities().matrix.has_value());
}

}  // namespace

TEST_CASE("every family notices a store that overflows") {
  GainedNet net;
  const auto check = [&](const std::string& x, const Names& on_vectors, const Names& on_matrices = {}) {
    const std::string value = net.raised(x);
    check_noticed(families_that_notice(
                      net.finished(net.op("max_pool", {value}, {{"kernel_shape", Ints{1, 2}}})), value),
                  on_vectors, on_matrices);
  };
  const std::string x = net.stored({1, 16, 16, 16});
  SECTION("products") { check(net.conv(x, 32), {"fma", "dot"}, {"lanes", "staged"}); }
  SECTION("products of activations") { check(net.op("mat_mul", {x, x}), {"tiled"}); }
  SECTION("depthwise") { check(net.depthwise(x), {"depthwise", "plane"}); }
  SECTION("pools") { check(net.op("average_pool", {x}, {{"kernel_shape", Ints{2, 2}}}), {"window"}); }
  SECTION("softmax") { check(net.op("softmax", {x}), {"normalize"}); }
  SECTION("attention") {
    const std::string rows = net.stored({1, 2, 16, 16}, 3);
    check(net.op("attention", {rows, rows, rows}), {"attention"}, {"flash"});
  }
  SECTION("attention of few queries") {
    const std::string rows = net.stored({1, 2, 16, 16}, 3);
    check(net.op("attention", {net.stored({1, 2, 2, 16}, 3), rows, rows}), {"attention", "row"});
  }
  SECTION("elementwise") { check(net.op("tanh", {net.input({1, 4, 4, 4})}), {"elementwise"}); }
}

TEST_CASE("a load into fragments notices an overflow") {
  GainedNet net;
  const std::string value = net.raised(net.input({1, 16, 4, 4}));
  check_noticed(
      families_that_notice(net.finished(net.op("conv2d", {value, net.weight({16, 16, 1, 1}, 16)})), value),
      {}, {"lanes", "staged"});
}

TEST_CASE("every merge notices an overflow, or never narrows the value") {
  GainedNet net;
  const std::string x = net.stored({1, 16, 6, 6});
  const auto check = [&](const std::string& value, const std::string& last, const Names& on_vectors,
                         const Names& on_matrices = {}) {
    check_noticed(families_that_notice(net.finished(last), value, Merging::always), on_vectors, on_matrices);
  };
  SECTION("in shared memory") {
    const std::string value = net.raised(net.conv(x, 16));
    check(value, net.depthwise(value), {"plane-fma"}, {"plane-lanes"});
  }
  SECTION("kept for a second product") {
    const std::string value = net.raised(net.conv(x, 16, 3));
    check(value, net.conv(value, 16), {}, {"chain-lanes", "chain-direct", "chain-patch"});
  }
  SECTION("kept for a pool") {
    const std::string value = net.raised(net.conv(x, 16, 3));
    check(value, net.op("max_pool", {value}, {{"kernel_shape", Ints{2, 2}}}), {}, {"pooled-patch"});
  }
  SECTION("depthwise into a product") {
    const std::string value = net.raised(net.depthwise(x));
    check(value, net.conv(value, 16), {}, {"lanes", "staged"});
  }
  SECTION("a pair") {
    const std::string value = net.raised(net.conv(net.stored({1, 16, 1, 2}), 8));
    check(value, net.conv(value, 16), {});
  }
  SECTION("a shortcut") {
    const std::string value =
        net.raised(net.op("add", {net.conv(x, 16), net.conv(net.stored({1, 16, 6, 6}), 16)}));
    check(value, net.conv(value, 16, 3), {"fma"}, {"lanes"});
  }
}

TEST_CASE("a norm whose halves fit, but not their differences, is right") {
  GainedNet net;
  const std::string value = net.raised(net.op("sign", {net.linear(net.input({1, 16, 16}), 32)}));
  const std::string y = net.linear(net.op("layer_normalization", {value, net.weight({32})}), 16);
  check_noticed(families_that_notice(net.optimized({y}), value, Merging::always, 60000), {"fma"});
}

TEST_CASE("a gather reads its rows from the weights of a tied product, however they are packed") {
  Net net;
  const std::string table = net.weight({1030, 70}, 70);
  const std::string rows = net.op(
      "tanh", {net.op("gather", {table, net.op("mul", {net.input({2, 9}, DType::int32),
                                                       net.constant(Tensor::scalar(DType::int32, 1029))})})});
  const Graph graph =
      net.optimized({net.op("mat_mul", {net.op("softmax", {rows}), net.op("transpose", {table})})});
  for (const Precision precision : {Precision::fp32, Precision::fp16}) {
    const Plan plan = make_plan(graph, desktop_capabilities(), {.precision = precision});
    CHECK(plan.bytes_of(BufferRole::weights) < 1030 * 70 * (precision == Precision::fp16 ? 2.5 : 4.5));
  }
  check_families(graph, {"fma", "lanes", "staged"});
}
