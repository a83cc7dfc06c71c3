// Graphs whose code would grow without bound if all that can be inlined were.

#include "graph/graph_text.hpp"
#include "passes/pipeline.hpp"
#include "reference/compare.hpp"
#include "reference/reference.hpp"
#include "session/binding.hpp"
#include "session/loaded_plan.hpp"
#include "support/catch.hpp"

namespace vkfuse {
namespace {

constexpr const char* kSmallImage = "x = input float32[1,4,6,5]; w = float32[5,5];";

void check_stays_small(const std::string& text) {
  Graph loaded = parse_graph_text(kSmallImage + text);
  infer_types(loaded);
  Graph graph = loaded;
  optimize(graph);
  const Plan plan = make_plan(graph, Capabilities{});
  CHECK(plan.cpu_node_count() == 0);
  for (const Shader& shader : plan.shaders) REQUIRE(shader.source.size() < 100'000);
  const Target gpu({{"validate", "1"}, {"no-cache", "1"}});
  const Tensors inputs = random_inputs(graph);
  const Difference worst = compare(LoadedPlan(gpu, graph, plan).run(inputs), interpret(loaded, inputs));
  INFO(to_string(worst));
  CHECK(worst.value == "y");
  CHECK(worst.error < 1e-5);
}

TEST_CASE("a long chain of views is cut into kernels of modest size") {
  const std::string link =
      GENERATE("slice(concat({0}, {0}, axis=3), [1], [6], [3])",
               "resize(resize({0}, _, _, [1,4,7,7], mode=cubic), _, _, [1,4,6,5], mode=linear)",
               "reshape(transpose(reshape({0}, [3,8,5]), perm=[2,0,1]), [1,4,6,5])",
               "add(reshape(transpose(reshape({0}, [3,8,5]), perm=[1,0,2]), [1,4,6,5]), x)");
  INFO(link);
  std::string text = "link0 = mat_mul(x, w);";
  for (int i = 0; i < 16; ++i) {
    text += fmt::format("link{} = {};", i + 1, fmt::format(fmt::runtime(link), fmt::format("link{}", i)));
  }
  check_stays_small(text + "y = neg(link16)");
}

TEST_CASE("a concat of any width runs on the device") {
  const int distinct = GENERATE(1, 40);
  std::string text;
  for (int i = 0; i < distinct; ++i) text += fmt::format("part{0} = add(x, {0});", i);
  text += "y = concat(";
  for (int i = 0; i < 1025 / distinct + distinct; ++i) text += fmt::format("part{}, ", i % distinct);
  check_stays_small(text + "axis=2)");
}

}  // namespace
}  // namespace vkfuse
