#include "tune/tune.hpp"

#include "plan/net.hpp"
#include "session/binding.hpp"
#include "support/catch.hpp"

using namespace vkfuse;

TEST_CASE("tuning keeps no variant and no merge that misses the tolerance") {
  Net net;
  const Graph graph = net.optimized({net.depthwise(net.op("relu", {net.conv(net.input({1, 4, 6, 6}), 8)}))});
  const Target gpu(Options{{"no-cache", "1"}});
  // No answer is within a negative tolerance.
  const TuneOptions options{.plan = {.merging = Merging::never}, .budget_seconds = 1, .tolerance = -1};
  const TuneResult result = tune(gpu, graph, random_inputs(graph), options);
  const Plan plan = make_plan(graph, gpu.capabilities(), {.choices = result.choices});
  REQUIRE(plan.steps().size() == 2);
  for (const Step* step : plan.steps()) CHECK(result.choices.at(step->key) == step->candidates[0].name);
}
