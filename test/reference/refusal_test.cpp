#include "graph/graph_text.hpp"
#include "reference/reference.hpp"
#include "support/catch.hpp"

namespace vkfuse {
namespace {

void infer(const std::string& text) {
  Graph graph = parse_graph_text("x = input float32[1,4,6,6]; n = input int64[2];" + text);
  infer_types(graph);
}

TEST_CASE("a faulty node is refused with its name and its cause") {
  const std::pair<const char*, const char*> faults[] = {
      {"conv2d(x, float32[2,3,1,1])", "needs 3 input channels, but 'x' is [1,4,6,6]"},
      {"conv2d(x, float32[2,4,1,1], stride=[0,1])", "stride"},
      {"conv2d(x, float32[2,4,1,1], groups=0)", "groups"},
      {"conv2d(x, float32[2,4,1,1], dilation=[1,-1])", "dilation"},
      {"conv2d(x, float32[2,4,7,7])", "window spans 7"},
      {"conv2d(x, float32[2,4,1,1], padding=[9223372036854775807,0])", "padding"},
      {"conv2d(x, float32[2,4,1,1], strides=[1,1])", "did you mean 'stride'"},
      {"max_pool(x, kernel_shape=[0,0])", "kernel"},
      {"add(x, float32[5])", "broadcast"},
      {"add(x, [1])", "types must be the same"},
      {"add(x)", "input"},
      {"sqrt(n)", "must hold floats"},
      {"reshape(x, [5,-1])", "144 elements do not fit"},
      {"reshape(x, [-1,-1])", "only one -1"},
      {"expand(x, [4294967296,4294967296,1,1,1,1])", "limit"},
      {"unsqueeze(x, [0,1,2,3,4])", "rank 9"},
      {"transpose(x, perm=[0,1,1,2])", "twice"},
      {"slice(x, [0], [1], [0], [0])", "step"},
      {"softmax(x, axis=4)", "axis 4"},
      {"mat_mul(x, float32[5,2])", "6 columns cannot multiply 5 rows"},
      {"top_k(x, [7])", "picks 7"},
      {"gather(float32[0], n)", "no element to index"},
  };
  for (const auto& [expression, cause] : faults) {
    INFO(expression);
    CHECK_THROWS_WITH(infer(std::string("y = ") + expression), mentions("node 'y'") && mentions(cause));
  }
}

TEST_CASE("one refusal lists every blocker, and where to cut") {
  CHECK_THROWS_WITH(
      infer("a = relu(x); y1 = reshape(a, n); y2 = reshape(y1, n); y3 = dropout(a, _, bool[]{1})"),
      mentions("reshape: its shape depends on data (2 nodes, such as 'y1')") &&
          mentions("dropout: training mode") && mentions("--cut-at a"));
}

TEST_CASE("an input decides a shape by its values, not by its own shape") {
  const Graph graph = parse_graph_text(
      "x = input float32[6]; n = input int64[1]; like = input float32[2,3];"
      "y1 = reshape(x, add(n, [0])); y2 = reshape(x, shape(like))");
  CHECK(shape_deciding_inputs(graph) == Names{"n"});
}

TEST_CASE("an index out of range is an error that names it") {
  for (const char* expression :
       {"gather(m, [2])", "gather(m, [-3])", "gather_elements(m, int64[1,1]{9223372036854775807})",
        "gather_nd(m, [0,3])", "scatter_nd(m, [-9223372036854775808,0], 1)"}) {
    INFO(expression);
    const Graph graph = parse_graph_text(std::string("m = float32[2,3]; y = ") + expression);
    CHECK_THROWS_WITH(interpret(graph, {}), mentions("node 'y'") && mentions("index"));
  }
}

}  // namespace
}  // namespace vkfuse
