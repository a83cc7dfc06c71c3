#include "support.hpp"

namespace vkfuse {
namespace {

constexpr const char* kBlock =
    "x = input float32[1,4,3,3]; z = input float32[1,4,3,3]; w = float32[4,4,1,1];"
    "c = conv2d(x, w);";

Graph block(const std::string& text) { return parse_graph_text(kBlock + text); }

TEST_CASE("elementwise work joins the anchor before it") {
  check_rewrites(kBlock,
                 {
                     {"y = relu(sub(z, c))", "conv2d+sub+clamp"},
                     {"y = add(relu(c), c)", "conv2d+clamp+add"},
                     {"y = add(conv2d(relu(c), w), c)", "conv2d+clamp conv2d+add"},
                     {"y1 = identity(c); y2 = relu(c)", "conv2d+clamp"},
                     {"y = relu(div(z, hardtanh(x)))", "clamp+div+clamp"},
                     {"y = exp(transpose(c))", "conv2d+transpose+exp"},
                     {"y = transpose(exp(c))", "conv2d+exp transpose"},
                     {"y = add(c, transpose(c, perm=[0,1,3,2]))", "conv2d transpose add"},
                     {"y = add(c, float32[2,1,1,1])", "conv2d add"},
                     {"y = mul(c, sigmoid(reduce_mean(c, [2,3])))", "conv2d reduce_mean+sigmoid mul"},
                     {"y = add(c, softmax(c))", "conv2d softmax+add"},
                     {"y = exp(copy(c, dtype=float64))", "conv2d copy exp"},
                 },
                 true);
}

TEST_CASE("a refusal to fuse says why") {
  Graph graph = block("y = add(c, float32[2,1,1,1])");
  CHECK_THAT(optimize_checked(graph).back().refusals.at(0).text,
             mentions("node 'y' (add): not fused with node 'c' (conv2d): it broadcasts"));
}

TEST_CASE("an optimized graph optimizes to itself, or opens") {
  Graph graph = block("y = add(conv2d(hardswish(c), w), c)");
  optimize_checked(graph);
  const std::string once = outline(graph.nodes);
  optimize_checked(graph);
  CHECK(outline(graph.nodes) == once);
  optimize_checked(graph, {.fuse = false});
  CHECK(outline(graph.nodes) == "conv2d hardswish conv2d add");
}

TEST_CASE("a rewritten node remembers the user's nodes, and their precision") {
  Graph graph = block("m = mul(c, 2); r = relu(m); y = clamp(r, max=6)");
  graph.nodes[1].keep_fp32 = true;
  optimize_checked(graph, {.fuse = false});
  REQUIRE(outline(graph.nodes) == "conv2d clamp");
  CHECK(graph.nodes[0].origins == Names{"c", "m"});
  CHECK(graph.nodes[1].origins == Names{"r", "y"});
  CHECK((graph.nodes[0].keep_fp32 && !graph.nodes[1].keep_fp32));
}

TEST_CASE("a weight that an input overrides is not folded") {
  Graph graph = block("y = mul(c, exp(z))");
  graph.constants["fallback"] = random_tensor({DType::float32, {1, 4, 3, 3}}, 1);
  graph.inputs[1].default_value = "fallback";
  optimize_checked(graph, {.fuse = false});
  CHECK(outline(graph.nodes) == "conv2d exp mul");
  CHECK(graph.constants.contains("fallback"));
}

TEST_CASE("any optional pass can be left out") {
  for (const std::string& name : pass_names()) {
    INFO(name);
    Graph graph = block("y = hardtanh(relu(mul(conv2d(pad(c, abs([0,0,1,1,0,0,1,1])), w), exp(2))))");
    if (name == "open_groups" || name == "lower") {
      CHECK_THROWS_WITH(optimize_checked(graph, {.disabled = {name}}), mentions("cannot be disabled"));
    } else {
      CHECK(optimize_checked(graph, {.disabled = {name}}).size() + 1 == pass_names().size());
    }
  }
}

TEST_CASE("folding stops before a constant fills the memory") {
  std::string text = "c0 = float32[1]; y = exp(c34);";
  for (int i = 0; i < 34; ++i) text += fmt::format("c{1} = concat(c{0}, c{0}, axis=0);", i, i + 1);
  Graph graph = parse_graph_text(text);
  infer_types(graph);
  optimize(graph);
  CHECK(graph.constants.size() == 1);
  CHECK(graph.constants.contains("c23"));
}

TEST_CASE("a deep graph needs no deep stack") {
  Graph graph{.inputs = {{"0", DType::float32, {2}}}};
  constexpr int kDepth = 50000;
  for (int i = 0; i < kDepth; ++i)
    graph.nodes.push_back({i % 2 == 0 ? "sin" : "identity", {std::to_string(i)}, {std::to_string(i + 1)}});
  graph.outputs = {std::to_string(kDepth)};
  infer_types(graph);
  optimize(graph);
  CHECK(open_groups(graph.nodes).size() == kDepth / 2);
}

// Every value is float32[2,4,4,4] and of moderate size, so that the patterns compose in any order.
std::string random_graph(uint32_t seed) {
  static const Names patterns = {
      "add(A, B)",
      "mul(A, tanh(B))",
      "sub(float32[4], A)",
      "mul(A, float32[4,1,1])",
      "add(A, float32[4,1,1])",
      "div(A, 2)",
      "mul(A, 1)",
      "identity(A)",
      "relu(A)",
      "clamp(A, min=-0.5, max=0.5)",
      "mul(A, sigmoid(A))",
      "div(clamp(add(A, 3), min=0, max=6), 6)",
      "conv2d(A, float32[4,4,1,1])",
      "conv2d(A, shared)",
      "conv2d(pad(A, [0,0,1,1,0,0,1,1]), float32[4,1,3,3], groups=4)",
      "mat_mul(A, float32[4,4])",
      "add(mat_mul(A, float32[4,4]), float32[4])",
      "mat_mul(softmax(mat_mul(tanh(A), B)), A)",
      "transpose(A, perm=[0,2,3,1])",
      "transpose(A, perm=[0,1,3,2])",
      "reshape(transpose(reshape(A, [4,2,8,2]), perm=[2,0,3,1]), [2,4,4,4])",
      "sub(A, reduce_mean(B, [3]))",
      "div(A, sqrt(add(reduce_mean(mul(A, A), [3]), 0.1)))",
      "layer_normalization(A, float32[4], epsilon=0.1)",
      "add(A, gather(B, [1], axis=2))",
      "concat(slice(A, [2], [4], [1]), slice(B, [0], [2], [1]), axis=1)",
      "resize(slice(A, [0], [2], [2]), _, _, [2,4,4,4], mode=linear)",
  };
  std::mt19937 random(seed);
  Names values{"x"};
  std::string text = "x = input float32[2,4,4,4]; shared = float32[4,4,1,1];";
  for (int left = 12; left > 0; --left) {
    const auto recent = [&] {
      return values[values.size() - 1 - random() % std::min<size_t>(values.size(), 3)];
    };
    const Names operands{recent(), recent()};
    values.push_back((left == 1 || random() % 8 == 0 ? "y" : "n") + std::to_string(left));
    text += "\n" + values.back() + " = ";
    for (const char c : patterns[random() % patterns.size()])
      text += c == 'A' || c == 'B' ? operands[c - 'A'] : std::string(1, c);
  }
  return text;
}

TEST_CASE("every pass keeps the meaning of random graphs") {
  for (uint32_t seed = 0; seed < 500; ++seed) {
    INFO(random_graph(seed));
    Graph graph = parse_graph_text(random_graph(seed));
    optimize_checked(graph);
  }
}

TEST_CASE("a table is tied only to its exact transpose") {
  const DType dtype = GENERATE(DType::float16, DType::float32, DType::float64);
  const int64_t changed = GENERATE(-1, 0, 70 * 1030 - 1);
  Graph graph = parse_graph_text(fmt::format(
      "ids = input int64[3]; table = {0}[1030,70]; w = {0}[70,1030]; y = mat_mul(gather(table, ids), w)",
      name_of(dtype)));
  const Tensor table = graph.constants.at("table");
  Tensor& weights = graph.constants.at("w") = Tensor(graph.type_of("w"));
  for (int64_t i = 0; i < weights.count(); ++i)
    weights.set_double(i, i == changed ? 2 : table.get_double(i % 1030 * 70 + i / 1030));
  infer_types(graph);
  optimize(graph);
  CHECK(graph.constants.contains("table") == (changed >= 0));
}

}  // namespace
}  // namespace vkfuse
