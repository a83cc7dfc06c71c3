// Each row is a graph and the ops that must be left of it. Near misses stand beside what they resemble.

#include "support.hpp"

namespace vkfuse {
namespace {

constexpr const char* kImage = "x = input float32[1,4,6,4]; w = float32[4,4,3,3]; point = float32[2,4,1,1]";
constexpr const char* kTokens = "x = input float32[2,5,8]; w = float32[8,8]";

TEST_CASE("constants, dead nodes, duplicates and identities go") {
  check_rewrites(kImage, {
                             {"y = add(x, exp(float32[4]))", "add"},
                             {"y = reshape(x, concat(shape(x, end=1), [-1], axis=0))", "reshape"},
                             {"dead = exp(sin(x)); y = cos(x)", "cos"},
                             {"y = add(mul(x, 2), mul(x, 2))", "mul add"},
                             {"y = add(mul(x, 2), mul(x, 3))", "mul mul add"},
                             {"y = add(softmax(x, axis=1), softmax(x, axis=2))", "softmax softmax add"},
                             {"y1 = exp(x); y2 = exp(x)", "exp exp"},
                             {"y = exp(copy(dropout(mul(x, 1)), dtype=float32))", "exp"},
                             {"y = identity(x)", "copy"},
                             {"y = identity(exp(x))", "exp"},
                             {"y = exp(copy(copy(x, dtype=int32), dtype=float32))", "copy copy exp"},
                             {"y = exp(copy(x, shape=[2,4,6,4]))", "copy exp"},
                             {"y = exp(mul(x, float32[2,1,1,1]{1,1}))", "mul exp"},
                             {"y = exp(slice(x, [-1], [-100], [3], [-1]))", "slice exp"},
                             {"y = exp(pad(x, [0,0,1,0,0,0,-1,0]))", "pad exp"},
                             {"y = exp(w)", ""},
                         });
}

TEST_CASE("views merge") {
  check_rewrites(kImage, {
                             {"y = flatten(unsqueeze(x, [0]))", "reshape"},
                             {"y = exp(transpose(transpose(x, perm=[0,2,3,1]), perm=[0,3,1,2]))", "exp"},
                             {"y = transpose(transpose(x, perm=[0,2,3,1]), perm=[0,2,3,1])", "transpose"},
                             {"y = transpose(x, perm=[1,0,2,3])", "reshape"},
                             {"y = transpose(reshape(transpose(x), [24,4]))", "transpose reshape transpose"},
                             {"y = gather(x, int64[]{-1}, axis=1)", "slice reshape"},
                             {"y = gather(x, [2,1], axis=1)", "gather"},
                         });
}

TEST_CASE("a concat takes neighbouring slices as one") {
  check_rewrites("x = input float32[2,6]; a = slice(x, [0], [2], [1]); b = slice(x, [2], [6], [1])",
                 {
                     {"y = concat(a, b, exp(b), axis=1)", "slice exp concat"},
                     {"y = exp(concat(a, b, axis=1))", "exp"},
                     {"y = concat(a, slice(x, [2], [3], [1]), x, axis=1)", "slice concat"},
                     {"y = concat(b, a, axis=1)", "slice slice concat"},
                     {"y = concat(a, slice(x, [2], [6], [1], [2]), axis=1)", "slice slice concat"},
                 });
}

TEST_CASE("a product takes its rows in the order in which they lie") {
  check_rewrites(
      "x = input float32[2,5,3,4]; t = transpose(x, perm=[1,0,2,3])",
      {
          {"y = transpose(add(mat_mul(t, float32[4,6]), float32[6]), perm=[1,0,2,3])", "mat_mul add"},
          {"y = mat_mul(reshape(t, [10,12]), float32[12,6])", "reshape mat_mul transpose reshape"},
          {"y = mat_mul(reshape(t, [20,6]), float32[6,6])", "transpose reshape mat_mul"},
          {"y = mat_mul(transpose(x, perm=[0,1,3,2]), float32[3,6])", "transpose mat_mul"},
      });
}

TEST_CASE("a scatter with constant indices becomes a gather") {
  check_rewrites(kTokens,
                 {
                     {"y = scatter_nd(x, int64[3,2]{0,4,-1,1,0,-1}, slice(w, [0], [3]))", "where"},
                     {"y = scatter_nd(w, int64[2,5,1]{7,0,1,2,1,5,6,7,-4,4}, x)", "reshape gather where"},
                     {"y = scatter_nd(w, int64[2,5,1], x, reduction=add)", "scatter_nd"},
                 });
}

TEST_CASE("a short scan becomes a sum") {
  for (const char* attrs : {"", "exclusive=1", "reverse=1", "exclusive=1, reverse=1"}) {
    check_rewrites(kTokens, {{fmt::format("y = cum_sum(x, [1], {})", attrs),
                              "reshape transpose where reduce_sum reshape"}});
  }
  check_rewrites("x = input int32[9000]", {{"y = cum_sum(x, [0])", "cum_sum"}});
}

TEST_CASE("linear sampling becomes gathers") {
  for (const auto& [x, grid] :
       {std::pair{"2,3,4,5", "2,6,7,2"}, {"1,2,3,1,4", "1,2,3,4,3"}, {"2,1,5", "2,9,1"}}) {
    for (const char* attrs :
         {"", "align_corners=1", "padding_mode=border", "padding_mode=border, align_corners=1"}) {
      INFO(x << " " << attrs);
      // Some points lie outside, and some are NaN.
      Graph graph =
          parse_graph_text(fmt::format("x = input float32[{}]; g = input float32[{}]; y = grid_sample(x, "
                                       "where(less(g, -0.9), log(g), mul(g, 2)), {})",
                                       x, grid, attrs));
      optimize_checked(graph);
      CHECK_THAT(outline(graph.nodes), !mentions("grid_sample"));
    }
  }
}

TEST_CASE("a large window is pooled one axis at a time") {
  for (const char* attrs : {"pads=[4,3,2,1], strides=[2,3]", "strides=[4,5], ceil_mode=1, pads=[1,1,1,1]",
                            "auto_pad=SAME_UPPER", "dilations=[2,1]"}) {
    check_rewrites(
        "x = input float32[1,2,21,19]",
        {{fmt::format("y = max_pool(x, kernel_shape=[9,8], {})", attrs), "max_pool max_pool"},
         {fmt::format("y = average_pool(x, kernel_shape=[9,8], {})", attrs), "average_pool average_pool"},
         {fmt::format("y = average_pool(x, kernel_shape=[9,8], count_include_pad=1, {})", attrs),
          "average_pool average_pool"}});
  }
}

TEST_CASE("a large group norm and a wide attention come apart") {
  const std::string wide =
      "q = input float32[1,2,17,200]; k = input float32[1,2,9,200]; m = input float32[17,1]; y = "
      "attention(q, k, k, where(less(m, 0), log(0), m), scale=0.1, zero_rows={})";
  for (const std::string& text :
       {std::string("x = input float32[2,12,210,210]; y = group_normalization(add(x, float32[12,1,1]), "
                    "float32[12], float32[12], num_groups=4)"),
        fmt::format(fmt::runtime(wide), "masked"), fmt::format(fmt::runtime(wide), "undefined")}) {
    Graph graph = parse_graph_text(text);
    optimize_checked(graph);
    CHECK_THAT(outline(graph.nodes), !mentions("normalization") && !mentions("attention"));
  }
}

TEST_CASE("any two clamps become one") {
  const Names ranges{"min=-0.5, max=0.25", "min=0.5, max=0.75", "min=0.1, max=-0.1", "min=0", "max=-0.25"};
  for (const std::string& first : ranges) {
    for (const std::string& second : ranges)
      check_rewrites(kImage, {{fmt::format("y = clamp(clamp(x, {}), {})", first, second), "clamp"}});
  }
  check_rewrites(kImage, {{"y1 = relu(x); y2 = clamp(y1, max=0.5)", "clamp clamp"}});
}

TEST_CASE("activations are found however they are spelled") {
  check_rewrites(
      "z = input float32[64]; x = softsign(z)",
      {
          {"y = div(mul(z, clamp(add(z, 3), min=0, max=6)), 6)", "hardswish"},
          {"y = mul(mul(clamp(add(3, z), min=0, max=6), 0.16666667), z)", "hardswish"},
          {"y = mul(z, hardsigmoid(z, alpha=0.16666667))", "hardswish"},
          {"y = mul(z, hardsigmoid(z))", "hardsigmoid mul"},
          {"y = div(clamp(add(z, 3), min=0, max=6), 6)", "hardsigmoid"},
          {"y = div(clamp(add(z, 3), min=0, max=6), 5)", "add clamp div"},
          {"y = mul(sigmoid(z), z)", "swish"},
          {"y = mul(z, sigmoid(mul(z, 1.702)))", "swish"},
          {"y = mul(x, sigmoid(z))", "softsign sigmoid mul"},
          {"y = mul(mul(z, add(erf(div(z, 1.4142135)), 1)), 0.5)", "gelu"},
          {"y = mul(mul(z, 0.5), add(erf(div(z, 1.5)), 1))", "mul div erf add mul"},
          {"y = mul(mul(0.5, z), add(1, tanh(mul(0.79788456, add(z, mul(0.044715, pow(z, 3)))))))", "gelu"},
      });
}

TEST_CASE("norms are found in their pieces") {
  const auto norm = [](const char* mean_axis, const char* variance_axis) {
    return fmt::format(
        "d = sub(x, reduce_mean(x, [{}])); n = div(d, sqrt(add(reduce_mean(pow(d, 2), [{}]), 1e-5)));",
        mean_axis, variance_axis);
  };
  check_rewrites(kTokens,
                 {
                     {norm("-1", "2") + "y = add(mul(n, float32[8]), float32[8])", "layer_normalization"},
                     {norm("-1", "2") + "y = mul(n, float32[5,1])", "layer_normalization mul"},
                     {norm("1", "1") + "y = identity(n)", "transpose layer_normalization transpose"},
                     {norm("1", "2") + "y = identity(n)", "reduce_mean sub rms_normalization"},
                     {"y = mul(float32[8], mul(x, reciprocal(sqrt(add(reduce_mean(mul(x, x), [2]), 1e-6)))))",
                      "rms_normalization"},
                 });
}

TEST_CASE("attention is found with its scale and masks") {
  check_rewrites(
      "q = input float32[2,3,5,4]; k = input float32[2,3,6,4]; v = input float32[2,3,6,7];"
      "mask = input float32[2,1,1,6]; hide = bool[6]{0,1,0,0,1,0}; kt = transpose(k, perm=[0,1,3,2]);"
      "s = mat_mul(q, kt)",
      {
          {"y = mat_mul(softmax(div(s, 2)), v)", "attention"},
          {"y = mat_mul(softmax(mat_mul(mul(q, 0.5), mul(kt, 0.7))), v)", "attention"},
          {"y = mat_mul(softmax(add(mask, mul(s, 0.5))), v)", "attention"},
          {"y = mat_mul(softmax(where(hide, -inf, s)), v)", "attention"},
          {"p = softmax(add(s, where(bool[5,1]{0,1,0,0,0}, -inf, 0))); y = mat_mul(where(is_nan(p), 0, p), "
           "v)",
           "attention"},
          {"y = mat_mul(transpose(v, perm=[0,1,3,2]), transpose(softmax(s), perm=[0,1,3,2]))",
           "attention transpose"},
          {"y = mat_mul(softmax(where(hide, -1, s)), v)", "attention"},
          {"y = mat_mul(softmax(where(copy(less(mask, 0), shape=[2,1,5,6]), -1, s)), v)",
           "less where not attention"},
          {"y = mat_mul(softmax(mul(s, 1e-30)), v)", "transpose mat_mul mul softmax mat_mul"},
          {"y = mat_mul(softmax(s, axis=2), v)", "transpose mat_mul softmax mat_mul"},
          {"y1 = softmax(s); y2 = mat_mul(y1, v)", "transpose mat_mul softmax mat_mul"},
      });
}

TEST_CASE("a mask that is the same for every query keeps one row, and one of zeros goes") {
  const auto [arguments, wanted] = GENERATE(table<std::string, std::vector<Shape>>({
      {"copy(row, shape=[2,1,3,4])", {{2, 1, 1, 4}}},
      {"where(and(bool[3,1]{1,1,1}, less(row, 0)), 0, -9)", {{2, 1, 1, 4}}},
      {"where(and(bool[3,1]{1,0,1}, less(row, 0)), 0, -9)", {{2, 1, 3, 4}}},
      {"reshape(mul(wide, exp(wide)), [2,1,3,4])", {{2, 1, 1, 4}}},
      {"reshape(copy(reshape(row, [2,4,1]), shape=[2,4,3]), [2,1,3,4])", {{2, 1, 3, 4}}},
      {"add(row, float32[2,1,3,1]{1,1,1,2,2,2})", {{2, 1, 1, 4}}},
      {"add(row, float32[2,1,3,1]{1,1,1,2,2,3})", {{2, 1, 3, 4}}},
      {"add(row, whole)", {{2, 1, 3, 4}}},
      {"copy(0, shape=[3,4]), zero_rows=undefined", {}},
      {"copy(0, shape=[3,4]), zero_rows=masked", {{1, 4}}},
  }));
  INFO(arguments);
  Graph graph = parse_graph_text(
      "q = input float32[2,2,3,5]; k = input float32[2,2,4,5]; row = input float32[2,1,1,4];"
      "whole = input float32[3,4]; wide = copy(reshape(row, [2,1,4]), shape=[2,3,4]);"
      "y = attention(q, k, k, " +
      arguments + ", scale=0.5)");
  optimize_checked(graph, {.fuse = false});
  REQUIRE(graph.nodes.back().op == "attention");
  std::vector<Shape> masks;
  for (const std::string& mask : std::span(graph.nodes.back().inputs).subspan(3))
    masks.push_back(graph.shape_of(mask));
  CHECK(masks == wanted);
}

TEST_CASE("a pad folds only where that is exact") {
  check_rewrites(
      std::string(kImage) + "; around = [0,0,1,0,0,0,1,1]",
      {
          {"y = conv2d(pad(x, around), w, padding=[1,0])", "conv2d"},
          {"y = conv2d(pad(x, around, 2), w)", "pad conv2d"},
          {"y = conv2d(pad(x, around, mode=reflect), w)", "pad conv2d"},
          {"y = conv2d(pad(x, [0,0,-1,0,0,0,0,0]), w)", "pad conv2d"},
          {"y = max_pool(pad(x, around), kernel_shape=[2,2])", "pad max_pool"},
          {"y = max_pool(pad(relu(x), around), kernel_shape=[2,2])", "clamp max_pool"},
          {"y = max_pool(pad(x, around, -inf), kernel_shape=[2,2])", "max_pool"},
          {"y = average_pool(pad(x, around), kernel_shape=[2,2])", "average_pool"},
          {"y = average_pool(pad(x, around), kernel_shape=[3,3], pads=[1,1,1,1])", "pad average_pool"},
      });
}

TEST_CASE("one number a channel folds into its layer") {
  check_rewrites(
      std::string(kImage) + "; c = float32[4]; positive = exp(c)",
      {
          {"y = batch_normalization(conv2d(x, w), c, c, c, positive)", "conv2d"},
          {"y = batch_normalization(conv_transpose(x, float32[4,2,2,2], group=2), c, c, c, positive)",
           "conv_transpose"},
          {"y = batch_normalization(gemm(flatten(x), float32[96,4], c, beta=2), c, c, c, positive)",
           "reshape mat_mul add"},
          {"y = div(sub(conv2d(x, w), float32[4,1,1]), 3)", "conv2d"},
          {"y = sub(float32[4,1,1], conv2d(x, w))", "conv2d sub"},
          {"y = mul(conv2d(x, w, padding=[1,1]), c)", "conv2d mul"},
          {"y = mul(conv2d(x, w), 1e6)", "conv2d mul"},
          {"y1 = conv2d(x, w); y2 = mul(y1, 2)", "conv2d mul"},
      });
}

TEST_CASE("a pool over the whole plane is a mean") {
  check_rewrites(kImage, {
                             {"y = global_average_pool(x)", "reduce_mean"},
                             {"y = average_pool(x, kernel_shape=[6,4])", "reduce_mean"},
                             {"y = average_pool(x, kernel_shape=[5,4], strides=[5,4])", "average_pool"},
                         });
}

TEST_CASE("a pointwise convolution runs before an enlargement") {
  check_rewrites(
      std::string(kImage) + "; twice = resize(x, _, float32[4]{1,1,2,2}, mode=cubic)",
      {
          {"y = conv2d(twice, point, float32[2])", "conv2d resize"},
          {"y = conv2d(resize(x, _, _, [1,4,13,9], mode=linear), point, float32[2])", "conv2d resize"},
          {"y = conv2d(resize(x, _, _, [9,4], axes=[-1,-3]), point)", "conv2d resize"},
          {"y = conv2d(resize(x, _, _, [1,8,6,4]), float32[2,8,1,1])", "resize conv2d"},
          {"y = conv2d(twice, point, float32[2], padding=[1,1])", "resize conv2d"},
          {"y = conv2d(twice, w)", "resize conv2d"},
      });
}

TEST_CASE("only the rows that a slice keeps are computed") {
  check_rewrites(std::string(kTokens) + "; h = add(mat_mul(x, w), x)",
                 {
                     {"y = slice(add(h, mat_mul(layer_normalization(h), float32[8,8])), [3], [4], [1])",
                      "slice mat_mul add layer_normalization mat_mul add"},
                     {"y = slice(add(reshape(h, [2,5,2,4]), float32[5,1,1]), [0], [2], [1])",
                      "slice mat_mul add reshape add"},
                     {"y = slice(exp(transpose(h)), [1], [2], [2])", "slice mat_mul add transpose exp"},
                     {"y = slice(mat_mul(float32[5,5], x), [1], [2], [1])", "mat_mul"},
                     {"y = slice(h, [0], [1], [2])", "mat_mul add slice"},
                     {"y = slice(layer_normalization(h, axis=1), [0], [1], [1])",
                      "mat_mul add layer_normalization slice"},
                     {"y = slice(h, [0], [4], [1], [2])", "mat_mul add slice"},
                     {"y1 = slice(h, [0], [1], [1]); y2 = exp(h)", "mat_mul add slice exp"},
                 });
}

TEST_CASE("only the queries that a slice keeps attend") {
  check_rewrites(
      "q = input float32[2,3,6,4]; k = input float32[2,3,6,4]; v = input float32[2,3,6,4];"
      "mask = input float32[2,1,6,6]; h = mat_mul(softmax(add(mat_mul(q, transpose(k, perm=[0,1,3,2])), "
      "mask)), v)",
      {
          {"y = slice(h, [2], [3], [2])", "slice slice attention"},
          {"y = slice(h, [1], [2], [1])", "slice slice slice attention"},
          {"y = slice(h, [0], [1], [3])", "attention slice"},
      });
}

TEST_CASE("projections of one value become one product") {
  check_rewrites(std::string(kTokens) + "; a = add(mat_mul(x, w), float32[8]); b = mat_mul(x, float32[8,3])",
                 {
                     {"y = concat(b, a, axis=2)", "mat_mul add slice slice concat"},
                     {"y = concat(relu(b), a, axis=2)", "mat_mul add mat_mul clamp concat"},
                 });
}

}  // namespace
}  // namespace vkfuse
