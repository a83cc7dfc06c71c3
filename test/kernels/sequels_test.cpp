// Random layers with random variants of their sequels. VKFUSE_GRAPHS makes the run longer.

#include <cstdlib>

#include "kernels/variants.hpp"
#include "reference/compare.hpp"
#include "session/binding.hpp"
#include "session/loaded_plan.hpp"
#include "session/random.hpp"
#include "support/catch.hpp"

using namespace vkfuse;

namespace {

std::string random_pool(Net& net, const std::string& x, Random& random) {
  const Ints kernel{random.between(1, 3), random.between(2, 3)};
  const auto pad = [&](size_t axis) { return random.between(0, kernel[axis] - 1); };
  return net.op("max_pool", {x},
                {{"kernel_shape", kernel},
                 {"strides", Ints{random.between(1, 3), random.between(1, 3)}},
                 {"pads", Ints{pad(0), pad(1), pad(0), pad(1)}},
                 {"ceil_mode", random.between(0, 1)}});
}

Graph random_layers(Random& random) {
  Net net;
  const bool pools = random.one_in(2);
  const int64_t inputs = random.one_of({3, 16, 32, pools ? 48 : 22});
  const Shape shape{random.between(1, 3), inputs, random.between(9, 30), random.between(9, 40)};
  const std::string x = random.one_in(3) ? net.input(shape) : net.stored(shape);
  const int64_t kernel = random.one_of({3, 5, pools ? 3 : 1});
  const int64_t stride = random.between(1, 2);
  const int64_t dilation = random.one_of({1, 1, 2});
  const int64_t width = pools ? random.between(5, 90) : 4 * random.between(1, 30);
  std::string hidden = net.conv(x, width, kernel, stride, 1, dilation);
  // An operand of its own shape, from the host.
  if (random.one_in(3)) {
    const Shape own{shape[0], width, ceil_div(shape[2], stride), ceil_div(shape[3], stride)};
    hidden = net.op("add", {hidden, net.input(own)});
  }
  hidden = net.op(random.one_of({"neg", "sigmoid"}), {hidden});
  Names outputs{pools ? random_pool(net, hidden, random) : net.conv(hidden, random.between(1, 100))};
  if (random.one_in(3)) outputs.push_back(hidden);
  return net.optimized(outputs);
}

}  // namespace

TEST_CASE("random sequels agree with the reference") {
  Capabilities can = test_device().capabilities();
  can.software = false;
  const char* given = std::getenv("VKFUSE_GRAPHS");  // NOLINT(concurrency-mt-unsafe)
  const uint64_t count = given ? std::stoull(given) : 12;
  uint64_t merged = 0;
  for (uint64_t seed = 0; seed < count; ++seed) {
    Random random(seed);
    const Graph graph = random_layers(random);
    PlanOptions options{.precision = Precision::fp16, .merging = Merging::always, .least_halves = 0};
    const Plan first = make_plan(graph, can, options);
    const Step& last = *first.steps().back();
    const std::string variant = options.choices[last.key] = random.element_of(last.candidates).name;
    merged += variant.starts_with("chain") || variant.starts_with("pooled") ? 1 : 0;
    CAPTURE(seed, last.key, variant);
    const Tensors inputs = random_inputs(graph);
    LoadedPlan loaded(test_device(), graph, make_plan(graph, can, options), {.poison = true});
    CHECK(compare(loaded.run(inputs), interpret(graph, inputs)).error < 3e-3);
  }
  if (can.matrix) CHECK(merged > count / 2);
}
