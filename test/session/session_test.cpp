#include "session/loaded_plan.hpp"

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <thread>

#include "base/threads.hpp"
#include "graph/graph_text.hpp"
#include "graph_maker.hpp"
#include "passes/pipeline.hpp"
#include "reference/compare.hpp"
#include "reference/reference.hpp"
#include "session/binding.hpp"
#include "session/pack_ahead.hpp"
#include "session/session.hpp"
#include "support/catch.hpp"

using namespace vkfuse;

namespace {

thread_local size_t allocations = 0;

Sample small_network(uint64_t seed) {
  GraphMaker make(seed);
  const Value conv = make.op("conv2d", {make.input({1, 3, 12, 12}), make.weights({10, 3, 3, 3})});
  const Value mean = make.op("global_average_pool", {make.op("hardswish", {conv})});
  return make.finish({make.op("softmax", {mean}, {{"axis", 1}}), conv});
}

Graph optimized(Graph graph) {
  optimize(graph);
  return graph;
}

// y = relu(x) * 2, or the sums of the rows of that.
Graph doubling(const Shape& shape, bool summed) {
  Graph graph{.inputs = {{"x", DType::float32, {shape.begin(), shape.end()}}},
              .constants = {{"two", Tensor::scalar(DType::float32, 2)}, {"last", Tensor::list({-1})}},
              .nodes = {{"relu", {"x"}, {"positive"}}, {"mul", {"positive", "two"}, {"y"}}},
              .outputs = {summed ? "sums" : "y"}};
  if (summed) graph.nodes.push_back({"reduce_sum", {"y", "last"}, {"sums"}});
  infer_types(graph);
  return graph;
}

// Returns the plan, having checked its answer.
Plan check_large(const Graph& loaded, const std::function<Plan(const Graph&)>& plan_of) {
  const Target gpu({{"validate", "1"}, {"no-cache", "1"}});
  const Graph graph = optimized(loaded);
  LoadedPlan session(gpu, graph, plan_of(graph));
  const Tensors inputs = random_inputs(graph);
  const Difference worst = compare(session.run(inputs), interpret(loaded, inputs));
  INFO(to_string(worst));
  CHECK(worst.value == graph.outputs[0]);
  CHECK(worst.error < 1e-6);
  return session.plan();
}

}  // namespace

void* operator new(size_t bytes) {
  ++allocations;
  if (void* memory = std::malloc(std::max<size_t>(bytes, 1))) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { std::free(memory); }

TEST_CASE("a warm run allocates nothing, and gives the same bits") {
  const Sample sample = small_network(1);
  const Graph graph = optimized(sample.graph);
  const Target gpu(Options{{"no-cache", "1"}});  // the validation layer allocates
  LoadedPlan session(gpu, graph, make_plan(graph, gpu.capabilities(), {.precision = Precision::fp16}));
  const Tensors first = session.run(sample.inputs);
  Tensors outputs = session.run(random_inputs(graph));
  REQUIRE_FALSE(outputs == first);
  const size_t before = allocations;
  session.run(sample.inputs, outputs);
  const size_t after = allocations;
  CHECK(after == before);
  CHECK(outputs == first);
}

TEST_CASE("a large copy is whole, and allocates nothing") {
  const Target gpu(Options{{"no-cache", "1"}});
  const Graph graph = doubling({1301, 1009}, false);
  Session session(gpu, graph);
  Tensors outputs = session.run(random_inputs(graph));
  Tensors inputs = random_inputs(graph, 1);
  // By then the device copies straight to and from these tensors.
  for (int i = 0; i < 4; ++i) {
    session.run(inputs, outputs);
    CHECK(outputs == interpret(graph, inputs));
  }
  inputs.begin()->second.set_double(7, 0.5);
  const size_t before = allocations;
  session.run(inputs, outputs);
  const size_t after = allocations;
  CHECK(after == before);
  CHECK(outputs == interpret(graph, inputs));
}

TEST_CASE("a result reaches the caller's tensor, by a copy or from its kernel") {
  const Target gpu({{"validate", "1"}, {"no-cache", "1"}});
  const Graph graph = optimized(doubling({301, GENERATE(256, 257)}, false));
  const bool is_written_across = GENERATE(false, true);
  Plan plan = make_plan(graph, gpu.capabilities());
  for (BufferPlan& buffer : plan.buffers)
    buffer.is_written_across = is_written_across && buffer.role == BufferRole::download;
  LoadedPlan loaded(gpu, graph, std::move(plan));
  std::array<Tensors, 2> outputs;
  for (size_t turn = 0; turn < 10; ++turn) {
    const Tensors inputs = random_inputs(graph, turn);
    loaded.run(inputs, outputs[turn % 2]);
    CHECK(outputs[turn % 2] == interpret(graph, inputs));
    if (turn > 0) CHECK(outputs[1 - turn % 2] == interpret(graph, random_inputs(graph, turn - 1)));
  }
}

TEST_CASE("an index that an input holds must be in range") {
  Graph graph = parse_graph_text(
      "ids = input int64[2]; y = gather(float32[4,3], unsqueeze(copy(ids, dtype=int32), [0]))");
  infer_types(graph);
  optimize(graph);
  const Target gpu({{"validate", "1"}, {"no-cache", "1"}});
  LoadedPlan session(gpu, graph, make_plan(graph, gpu.capabilities()));
  REQUIRE(session.plan().cpu_node_count() == 0);
  CHECK(session.run({{"ids", Tensor::list({3, -4})}}) == interpret(graph, {{"ids", Tensor::list({3, 0})}}));
  for (const int64_t index : {4, -5}) {
    CHECK_THROWS_WITH(
        session.run({{"ids", Tensor::list({0, index})}}),
        fmt::format("'ids' holds the index {}, but node 'y' (gather) picks from 4 elements", index));
  }
}

TEST_CASE("random indices suit a table of one row") {
  Graph graph = parse_graph_text("types = input int64[20]; y = gather(float32[1,3], unsqueeze(types, [0]))");
  infer_types(graph);
  CHECK(random_inputs(graph).at("types").to_ints() == Ints(20, 0));
}

TEST_CASE("a tensor of the wrong type is refused, and the session goes on") {
  const Sample sample = small_network(1);
  const Graph graph = optimized(sample.graph);
  const Target gpu({{"validate", "1"}, {"no-cache", "1"}});
  LoadedPlan session(gpu, graph, make_plan(graph, gpu.capabilities()));
  const std::string& input = graph.inputs[0].name;
  CHECK_THROWS_WITH(session.run({}), mentions("has no value"));
  CHECK_THROWS_WITH(session.run({{input, Tensor({DType::float32, {1, 3, 12, 11}})}}),
                    mentions("[1,3,12,12]"));
  CHECK(compare(session.run(sample.inputs), interpret(sample.graph, sample.inputs)).error < 1e-5);
}

TEST_CASE("weights that were packed ahead give the same bits, also to a second session") {
  const Sample sample = small_network(1);
  const Graph graph = optimized(sample.graph);
  const Target gpu({{"validate", "1"}, {"no-cache", "1"}});
  Plan plan = make_plan(graph, gpu.capabilities());
  const Tensors want = LoadedPlan(gpu, graph, plan).run(sample.inputs);
  std::atomic<size_t> packings = 0;
  for (auto& entry : plan.weights) {
    Weight& weight = entry.second;
    weight.fill = [&packings, pack = weight.fill](std::span<std::byte> memory) {
      ++packings;
      pack(memory);
    };
  }
  pack_ahead(plan, [] { return true; });
  REQUIRE(packings == plan.weights.size());
  CHECK(LoadedPlan(gpu, graph, plan).run(sample.inputs) == want);
  CHECK(packings == plan.weights.size());
  CHECK(LoadedPlan(gpu, graph, plan).run(sample.inputs) == want);
}

TEST_CASE("threads share a device") {
  const Target gpu({{"validate", "1"}, {"no-cache", "1"}});
  std::atomic<int> right = 0;
  const auto work = [&](uint64_t seed) {
    const Sample sample = small_network(seed);
    const Graph graph = optimized(sample.graph);
    const Tensors want = interpret(sample.graph, sample.inputs);
    LoadedPlan session(gpu, graph, make_plan(graph, gpu.capabilities()));
    for (int i = 0; i < 10; ++i) right += compare(session.run(sample.inputs), want).error < 1e-5 ? 1 : 0;
  };
  {
    const auto one = in_background([&] { work(1); });
    work(2);
  }
  CHECK(right == 20);
}

TEST_CASE("a dispatch of more than 65,535 groups is right") {
  const auto with_most_groups = [](const Graph& graph) {
    Plan best = make_plan(graph, {});
    const Step first = *best.steps().back();
    const auto groups_of = [](const Plan& plan) { return plan.steps().back()->rounds[0].groups; };
    for (const Variant& variant : first.candidates) {
      Plan plan = make_plan(graph, {}, {.choices = {{first.key, variant.name}}});
      if (groups_of(plan) > groups_of(best)) best = std::move(plan);
    }
    REQUIRE(groups_of(best) > 65535);
    return best;
  };
  CHECK(check_large(doubling({70001, 130}, true), with_most_groups).cpu_node_count() == 0);
}

TEST_CASE("a tensor larger than a buffer of the weakest device is right") {
  const Graph graph = doubling({8200, 4099}, false);
  REQUIRE(graph.type_of("x").bytes() > Capabilities().max_buffer_bytes);
  const Plan plan = check_large(graph, [](const Graph& ready) { return make_plan(ready, {}); });
  for (const BufferPlan& buffer : plan.buffers) CHECK(buffer.bytes <= Capabilities().max_buffer_bytes);
}
