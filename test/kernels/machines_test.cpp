// What differs between GPUs: their fragments, registers and limits.

#include <set>

#include "kernels/gemm/lane_map.hpp"
#include "reference/compare.hpp"
#include "reference/reference.hpp"
#include "session/binding.hpp"
#include "session/spills.hpp"
#include "support/catch.hpp"
#include "support/scratch_folder.hpp"
#include "variants.hpp"

namespace vkfuse {
namespace {

constexpr const char* kTwoLayers =
    "x = input float32[1,32,20,19]; a = relu(conv(x, mul(float32[48,32,3,3], 0.1), pads=[1,1,1,1]));"
    "y = softmax(conv(a, mul(float32[64,48,1,1], 0.2), float32[64]), axis=1)";

Capabilities with_matrices(GpuFamily family, const Fragment& size) {
  Capabilities can = desktop_capabilities();
  can.family = family;
  can.subgroup_size = static_cast<uint32_t>(can.machine().warp);
  can.matrix = with_known_layout(size, family, can.subgroup_size);
  return can;
}

double error_of(const Graph& graph, Plan plan) {
  const Tensors inputs = random_inputs(graph);
  return compare(LoadedPlan(test_device(), graph, std::move(plan), {.poison = true}).run(inputs),
                 interpret(graph, inputs))
      .error;
}

// Does on the host what lane_fragments.comp does for one fragment, where x(row, k) and w(column, k) are
// numbers.
void check_fragment_product(const Capabilities& can, const LaneMap& map) {
  const auto x = [](int64_t row, int64_t k) { return row * 17 + k * k; };
  const auto w = [](int64_t column, int64_t k) { return column * column - 3 * k * column + k; };
  const Fragment fragment = can.matrix.value_or(Fragment{});
  const int64_t lanes = can.subgroup_size;
  std::array<std::map<int64_t, int64_t>, 2> operands;
  const auto put = [&](size_t use, int64_t lane, int64_t element, int64_t value) {
    const uint32_t place = fragment.held[use][lane * std::ssize(fragment.held[use]) / lanes + element];
    CHECK(operands[use].try_emplace(place, value).first->second == value);
  };
  const auto at = [](const Index& index, int64_t lane, int64_t run) {
    return index.with("i", run).evaluate("lane", lane);
  };
  for (int64_t lane = 0; lane < lanes; ++lane) {
    for (int64_t e = 0; e < std::ssize(map.x.elements); ++e) {
      const int64_t run = e / map.x.length;
      put(map.transposed ? 1 : 0, lane, map.x.elements[e],
          x(at(map.x.row, lane, run), at(map.x.place, lane, run) * map.x.length + e % map.x.length));
    }
    for (int64_t e = 0; e < 8 * map.weight_words(); ++e) {
      const auto [column, k] = map.weights[(e / 8 * map.weight_lanes + lane % map.weight_lanes) * 8 + e % 8];
      put(map.transposed ? 0 : 1, lane, e, w(column, k));
    }
  }
  for (int64_t i = 0; i < lanes * std::ssize(map.sums.elements); ++i) {
    const auto [lane, e] = std::div(i, std::ssize(map.sums.elements));
    const int64_t place = fragment.held[2][i - e + map.sums.elements[e]];
    int64_t got = 0;
    int64_t want = 0;
    for (int64_t k = 0; k < fragment.k; ++k) {
      got += operands[0].at(place / fragment.n * fragment.k + k) *
             operands[1].at(k * fragment.n + place % fragment.n);
      want += x(at(map.sums.row, lane, e / 4), k) * w(at(map.sums.place, lane, e / 4) * 4 + e % 4, k);
    }
    CHECK(got == want);
  }
}

TEST_CASE("each known layout multiplies rightly, with each weight stored once") {
  using enum GpuFamily;
  for (const Capabilities& can : {with_matrices(nvidia, {16, 16, 16}), with_matrices(nvk, {16, 16, 16}),
                                  with_matrices(rdna3, {16, 16, 16}), with_matrices(rdna4, {16, 16, 16}),
                                  with_matrices(alchemist, {8, 8, 16}), with_matrices(xe2, {8, 16, 16})}) {
    INFO(can.machine().name);
    const LaneMap map = lane_map(can).value_or(LaneMap{});
    REQUIRE(map.rows > 0);
    CHECK(std::ssize(map.weights) == map.columns * map.depth);
    check_fragment_product(can, map);
  }
}

TEST_CASE("a layout that is known is the one that the probe finds") {
  const Capabilities can = test_device().capabilities();
  const Fragment found = can.matrix.value_or(Fragment{});
  const Fragment known = with_known_layout({found.m, found.n, found.k}, can.family, can.subgroup_size);
  CHECK((known.held[0].empty() || known == found));
}

TEST_CASE("the kernels for a GPU with few registers are right") {
  Capabilities can = test_device().capabilities();
  can.software = false;
  can.family = GpuFamily::xe2;
  const Graph graph = optimized_text(kTwoLayers);
  PlanOptions options{.precision = Precision::fp16, .merging = Merging::never};
  const Plan first = make_plan(graph, can, options);
  for (const Step* step : first.steps()) {
    const auto direct = std::ranges::find_if(
        step->candidates, [](const Candidate& one) { return one.family.starts_with("direct"); });
    if (direct != step->candidates.end()) options.choices[step->key] = direct->name;
  }
  CHECK(options.choices.size() == (can.matrix ? 2 : 0));
  CHECK(error_of(graph, make_plan(graph, can, options)) < 1e-2);
}

TEST_CASE("a variant that spills gives way, unless it was chosen or all do") {
  const Graph graph = optimized_text(kTwoLayers);
  const Capabilities can = with_matrices(GpuFamily::rdna4, {16, 16, 16});
  const Plan first = make_plan(graph, can);
  const Step& greedy = *first.steps().at(0);
  const auto driver = [&](int64_t most_registers, uint64_t always) {
    return [=, &greedy](const Plan& plan) {
      std::vector<vulkan::Statistics> all(plan.shaders.size());
      for (const Step* step : plan.steps()) {
        if (step->key == greedy.key)
          all[step->shader].spills = step->variant.demand.registers > most_registers ? 9 : always;
      }
      return all;
    };
  };
  const int64_t limit = greedy.variant.demand.registers - 1;
  CHECK(fallbacks_for(graph, can, {}, first, driver(255, 0)).empty());
  CHECK(fallbacks_for(graph, can, {.choices = {{greedy.key, greedy.variant.name}}}, first, driver(limit, 0))
            .empty());
  CHECK(fallbacks_for(graph, can, {}, first, driver(255, 4)) == Choices{{greedy.key, greedy.variant.name}});
  const Choices fallbacks = fallbacks_for(graph, can, {}, first, driver(limit, 0));
  CHECK(make_plan(graph, can, {.choices = fallbacks}).steps().at(0)->variant.demand.registers <= limit);

  const ScratchFolder folder;
  const Options options{{"cache-dir", folder.path().string()}};
  Target(options).remember_fallbacks(fallbacks);
  CHECK(Target(options).planning(options).options.choices == fallbacks);
}

TEST_CASE("tensors and weights that no binding can hold stay on the device") {
  Capabilities can = test_device().capabilities();
  REQUIRE(can.max_addressed_bytes > 0);
  can.max_buffer_bytes = 1 << 14;
  const Precision precision = GENERATE(Precision::fp32, Precision::fp16);
  const Graph graph = optimized_text(kTwoLayers);
  const Plan plan = make_plan(graph, can, {.precision = precision});
  CHECK(plan.cpu_node_count() == 0);
  for (const Step* step : plan.steps()) {
    CHECK(!step->addressed.empty());
    for (const Region& bound : step->bindings) CHECK(bound.bytes <= can.max_buffer_bytes);
  }
  CHECK(error_of(graph, plan) < (precision == Precision::fp32 ? 1e-5 : 1e-2));
}

TEST_CASE("work that a watchdog might end runs in pieces") {
  const Graph large = optimized_text("x = input float32[1,64,512,512]; y = conv(x, float32[64,64,3,3])");
  const auto load_on = [&](GpuFamily family, uint32_t units) {
    return make_plan(large, {.max_buffer_bytes = 1 << 30, .family = family, .compute_units = units})
        .steps()
        .back()
        ->load;
  };
  CHECK(load_on(GpuFamily::adreno, 2) > 1);
  CHECK(load_on(GpuFamily::nvidia, 100) < 1);

  // The second folds its grids into rows.
  const Capabilities can{.max_groups = GENERATE(65535U, 16U)};
  const Graph graph = optimized_text(
      "x = input float32[1,8,40,41]; a = conv(x, float32[8,8,3,3]); y = reduce_sum(mul(a, a)); y2 = relu(a)");
  Plan plan = make_plan(graph, can);
  for (Step& step : plan.stages.at(0).steps) step.load = 3.3;
  for (Shader& shader : plan.shaders) shader.runs_in_pieces = true;
  CHECK(error_of(graph, plan) < 1e-5);
}

TEST_CASE("a faulty family gives way to another, or to the CPU") {
  const Graph graph = optimized_text(kTwoLayers);
  Capabilities can = desktop_capabilities();
  can.faulty = {make_plan(graph, can).steps().at(0)->variant.family, "normalize"};
  const Plan plan = make_plan(graph, can);
  for (const Step* step : plan.steps()) CHECK(!can.faulty.contains(step->variant.family));
  CHECK_THAT(describe_cpu_nodes(plan).at(0), mentions("softmax") && mentions("self-test"));
  CHECK(plan.cpu_node_count() == 1);
}

}  // namespace
}  // namespace vkfuse

TEST_CASE("a prompt of any length packs a layer's weights in one way") {
  const auto weights_for = [](int64_t rows) {
    const Graph graph = optimized_text(
        fmt::format("x = input float32[1,{},2048]; y = mat_mul(x, float32[2048,2048])", rows).c_str());
    const Plan plan = make_plan(graph, desktop_capabilities(), {.precision = Precision::fp16});
    const Step& step = *plan.steps()[0];
    std::set<std::string> ids;
    for (const std::string_view family : {"lanes", "direct", "patch", "hybrid"}) {
      const auto variant = std::ranges::find(step.candidates, family, &Variant::family);
      if (variant == step.candidates.end()) continue;
      const Choices choices{{step.key, variant->name}};
      const Plan chosen =
          make_plan(graph, desktop_capabilities(), {.precision = Precision::fp16, .choices = choices});
      for (const auto& [buffer, weight] : chosen.weights) ids.insert(weight.id.text());
    }
    return ids;
  };
  CHECK(weights_for(1).size() == 1);
  CHECK(weights_for(512) == weights_for(1));
}
