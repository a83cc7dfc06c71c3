#include "graph/graph_text.hpp"
#include "reference/compare.hpp"
#include "reference/reference.hpp"
#include "session/binding.hpp"
#include "session/session.hpp"
#include "support/catch.hpp"

using namespace vkfuse;

namespace {

// Sixteen layers that read one weight of 65 kB, for any number of rows.
Graph tied_layers() {
  Graph seed = parse_graph_text("w = input float32[128,128]; y = relu(w)");
  infer_types(seed);
  Graph graph{.inputs = {{"h0", DType::float32, {"rows", int64_t{128}}}},
              .constants = {{"w", random_inputs(seed).at("w")}},
              .outputs = {"h16"}};
  for (int i = 0; i < 16; ++i) {
    graph.nodes.push_back({"mat_mul", {fmt::format("h{}", i), "w"}, {fmt::format("p{}", i)}});
    graph.nodes.push_back({"softmax", {fmt::format("p{}", i)}, {fmt::format("h{}", i + 1)}});
  }
  return graph;
}

void check_rows(Session& session, int64_t rows) {
  Graph graph = session.graph();
  bind_shape(graph, "rows", {rows});
  bind_inputs(graph);
  const Tensors inputs = random_inputs(graph);
  CHECK(compare(session.run(inputs), interpret(graph, inputs)).error < 1e-4);
}

}  // namespace

TEST_CASE("a weight lies on the device once for all steps, shapes and sessions, and leaves with the last") {
  const Target gpu({{"validate", "1"}, {"no-cache", "1"}});
  {
    Session first(gpu, tied_layers());
    check_rows(first, 4);
    const uint64_t bytes = gpu.gpu()->weights().bytes();
    CHECK(bytes < 200'000);
    Session second(gpu, tied_layers());
    check_rows(first, 33);
    check_rows(second, 7);
    CHECK(gpu.gpu()->weights().bytes() == bytes);
  }
  CHECK(gpu.gpu()->weights().bytes() == 0);
}

TEST_CASE("the least recently used shape gives way") {
  const Target cpu(Options{{"device", "cpu"}});
  Session session(cpu, tied_layers());
  for (const int64_t rows : {1, 2, 3, 4, 5, 6, 7, 8, 1, 9, 1, 3, 4}) check_rows(session, rows);
  CHECK(session.compilations() == 9);
  check_rows(session, 2);
  CHECK(session.compilations() == 10);
}
