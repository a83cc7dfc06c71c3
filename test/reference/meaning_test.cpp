// The reference is the oracle of every other test, so its own answers here are worked out by hand.

#include <cmath>

#include "base/error.hpp"
#include "graph/graph_text.hpp"
#include "reference/reference.hpp"
#include "support/catch.hpp"

namespace vkfuse {
namespace {

struct Meaning {
  const char* expression;
  const char* answer;
};

constexpr const char* kValues =
    "x = float32[4]{-2,-0.5,0,3}; m = float32[2,3]{1,2,3,4,5,6}; row = float32[1,1,4]{1,2,3,4};"
    "image = float32[1,1,3,3]{1,2,3,4,5,6,7,8,9}; ones = float32[1,1,2,2]{1,1,1,1};";

void check_meanings(std::initializer_list<Meaning> meanings) {
  for (const auto& [expression, answer] : meanings) {
    INFO(expression);
    Graph graph = parse_graph_text(fmt::format("{} y = {}; want = {}", kValues, expression, answer));
    infer_types(graph);
    const Tensor got = interpret(graph, {}).at("y");
    const Tensor& want = graph.constants.at("want");
    REQUIRE(to_string(got.type()) == to_string(want.type()));
    CHECK(graph.type_of("y") == want.type());
    for (int64_t i = 0; i < want.count(); ++i) {
      const double expected = want.get_double(i);
      INFO("element " << i << " is " << got.get_double(i) << ", not " << expected);
      if (!is_float(want.dtype())) {
        CHECK(got.get_int(i) == want.get_int(i));
      } else if (std::isfinite(expected)) {
        CHECK(std::abs(got.get_double(i) - expected) <= 1e-5 * std::abs(expected));
      } else {
        CHECK(std::to_string(got.get_double(i)).ends_with(std::to_string(expected)));
      }
    }
  }
}

TEST_CASE("activations") {
  check_meanings({
      {"relu(x)", "float32[4]{0,0,0,3}"},
      {"hardtanh(x)", "float32[4]{-1,-0.5,0,1}"},
      {"clamp(x, min=2, max=1)", "float32[4]{1,1,1,1}"},
      {"clamp(float32[2]{nan,inf}, min=0, max=6)", "float32[2]{nan,6}"},
      {"clip(x, _, 1)", "float32[4]{-2,-0.5,0,1}"},
      {"hardswish(x)", "float32[4]{-0.333333,-0.208333,0,3}"},
      {"hardsigmoid(x)", "float32[4]{0.1,0.4,0.5,1}"},
      {"leaky_relu(x, alpha=0.5)", "float32[4]{-1,-0.25,0,3}"},
      {"sigmoid(float32[3]{-1000,1,1000})", "float32[3]{0,0.7310586,1}"},
      {"gelu(float32[2]{-1,2})", "float32[2]{-0.1586553,1.9544997}"},
      {"gelu(float32[3]{-3000,1,3000}, approximate=tanh)", "float32[3]{0,0.841192,3000}"},
      {"log1p(float32[3]{1e-10,-1,1})", "float32[3]{1e-10,-inf,0.6931472}"},
      {"expm1(float32[2]{1e-10,1})", "float32[2]{1e-10,1.7182818}"},
      {"softplus(float32[2]{0,1000})", "float32[2]{0.6931472,1000}"},
      {"elu(float32[2]{-1,2}, alpha=2)", "float32[2]{-1.2642411,2}"},
      {"round(float32[4]{-1.5,0.5,1.5,2.5})", "float32[4]{-2,0,2,2}"},
  });
}

TEST_CASE("arithmetic and casts") {
  check_meanings({
      {"sub(float32[2,1]{10,20}, float32[2]{1,2})", "float32[2,2]{9,8,19,18}"},
      {"div(float32[3]{1,-1,0}, 0)", "float32[3]{inf,-inf,nan}"},
      {"div(int32[4]{7,-7,7,-2147483648}, int32[4]{2,2,0,-1})", "int32[4]{3,-3,0,-2147483648}"},
      {"mod([7,-7,7], [3,3,-3])", "[1,2,-2]"},
      {"mod([7,-7,7], [3,3,-3], fmod=1)", "[1,-1,1]"},
      {"pow(x, 3)", "float32[4]{-8,-0.125,0,27}"},
      {"pow([2,2,-1], [40,-1,-3])", "[1099511627776,0,-1]"},
      {"add([9007199254740993], [2])", "[9007199254740995]"},
      {"add(uint8[1]{200}, uint8[1]{100})", "uint8[1]{44}"},
      {"max(x, float32[4]{nan,0,0,0}, 1)", "float32[4]{nan,1,1,3}"},
      {"where(less(x, 0), x, 7)", "float32[4]{-2,-0.5,7,7}"},
      {"copy(float32[4]{-1.9,1.9,nan,1e20}, dtype=int32)", "int32[4]{-1,1,0,2147483647}"},
      {"copy(x, dtype=bool)", "bool[4]{1,1,0,1}"},
      {"copy(float32[2]{2049,1e5}, dtype=float16)", "float16[2]{2048,inf}"},
      {"copy([1,2], shape=[2,2])", "int64[2,2]{1,2,1,2}"},
  });
}

TEST_CASE("views and indexing") {
  check_meanings({
      {"transpose(m)", "float32[3,2]{1,4,2,5,3,6}"},
      {"reshape(m, [0,1,-1])", "float32[2,1,3]{1,2,3,4,5,6}"},
      {"slice(x, [-1], [-100], [0], [-2])", "float32[2]{3,-0.5}"},
      {"slice(m, [2], [1], [1])", "float32[2,0]{}"},
      {"concat(m, float32[2,1]{7,8}, axis=-1)", "float32[2,4]{1,2,3,7,4,5,6,8}"},
      {"pad(x, [1,-2], 9)", "float32[3]{9,-2,-0.5}"},
      {"pad([1,2,3], [2,3], mode=reflect)", "[3,2,1,2,3,2,1,2]"},
      {"pad([1,2,3], [1,2], mode=wrap)", "[3,1,2,3,1,2]"},
      {"tile([1,2], [2])", "[1,2,1,2]"},
      {"trilu(m, int64[]{1})", "float32[2,3]{0,2,3,0,0,6}"},
      {"gather(m, [-1,0], axis=1)", "float32[2,2]{3,1,6,4}"},
      {"gather_elements(m, int64[2,1]{2,0}, axis=1)", "float32[2,1]{3,4}"},
      {"gather_nd(m, int64[2,2]{1,0,0,-1})", "float32[2]{4,3}"},
      {"scatter_nd(x, int64[2,1]{3,3}, float32[2]{1,2}, reduction=add)", "float32[4]{-2,-0.5,0,6}"},
      {"depth_to_space(int64[1,4,1,2]{1,2,3,4,5,6,7,8}, blocksize=2)", "int64[1,1,2,4]{1,3,2,4,5,7,6,8}"},
      {"range(int64[]{5}, int64[]{0}, int64[]{-2})", "[5,3,1]"},
      {"resize(float32[2]{0,4}, _, float32[1]{2}, mode=linear)", "float32[4]{0,1,3,4}"},
      {"resize(float32[2]{0,4}, _, _, [3], mode=linear, coordinate_transformation_mode=align_corners)",
       "float32[3]{0,2,4}"},
      {"resize(row, _, float32[3]{1,1,0.6}, mode=linear, coordinate_transformation_mode=align_corners)",
       "float32[1,1,2]{1,4}"},
      {"resize(float32[3]{0,3,6}, _, float32[1]{1.5}, mode=linear, "
       "coordinate_transformation_mode=align_corners)",
       "float32[4]{0,2,4,6}"},
      {"grid_sample(image, float32[1,1,2,2]{0.5,0,-3,0}, align_corners=1)", "float32[1,1,1,2]{5.5,0}"},
  });
}

TEST_CASE("reductions and norms") {
  check_meanings({
      {"reduce_sum(m, [0], keepdims=0)", "float32[3]{5,7,9}"},
      {"reduce_sum(float32[3]{1e8,1,-1e8})", "float32[1]{1}"},
      {"reduce_mean(m)", "float32[1,1]{3.5}"},
      {"reduce_max(float32[0]{})", "float32[1]{-inf}"},
      {"reduce_l2(float32[2]{3,4})", "float32[1]{5}"},
      {"reduce_log_sum_exp(float32[2]{1000,1000})", "float32[1]{1000.6931}"},
      {"arg_max([1,3,3])", "[1]"},
      {"arg_max([1,3,3], select_last_index=1)", "[2]"},
      {"cum_sum([1,2,3], int64[]{0}, exclusive=1, reverse=1)", "[5,3,0]"},
      {"top_k(x, [2])", "float32[2]{3,0}"},
      {"softmax(float32[3]{-1000,-1000,-inf})", "float32[3]{0.5,0.5,0}"},
      {"log_softmax(float32[2]{0,-200})", "float32[2]{0,-200}"},
      {"layer_normalization(float32[2]{10001,10003}, 2, 1, epsilon=0)", "float32[2]{-1,3}"},
      {"rms_normalization(float32[2]{1,7}, 2, epsilon=0)", "float32[2]{0.4,2.8}"},
      {"batch_normalization(row, float32[1]{6}, float32[1]{1}, float32[1]{2}, float32[1]{3}, epsilon=1)",
       "float32[1,1,4]{-2,1,4,7}"},
  });
}

TEST_CASE("windows and products") {
  check_meanings({
      {"conv2d(image, ones, float32[1]{100})", "float32[1,1,2,2]{112,116,124,128}"},
      {"conv2d(image, ones, padding=[1,0,0,1], stride=[2,2])", "float32[1,1,2,2]{3,3,24,15}"},
      {"conv2d(image, ones, dilation=[2,2])", "float32[1,1,1,1]{20}"},
      {"conv2d(float32[1,2,1,1]{2,3}, float32[4,1,1,1]{1,2,3,4}, groups=2)", "float32[1,4,1,1]{2,4,9,12}"},
      {"conv(row, float32[1,1,2]{1,10}, auto_pad=SAME_LOWER)", "float32[1,1,4]{10,21,32,43}"},
      {"conv_transpose(float32[1,1,2]{1,2}, float32[1,1,3]{1,10,100}, strides=[2], output_padding=[1])",
       "float32[1,1,6]{1,10,102,20,200,0}"},
      {"max_pool(neg(row), kernel_shape=[2], pads=[1,0], strides=[2])", "float32[1,1,2]{-1,-2}"},
      {"average_pool(row, kernel_shape=[3], strides=[2], ceil_mode=1)", "float32[1,1,2]{2,3.5}"},
      {"average_pool(row, kernel_shape=[2], strides=[3], pads=[1,0], count_include_pad=1)",
       "float32[1,1,2]{0.5,3.5}"},
      {"mat_mul(m, float32[3]{1,0,-1})", "float32[2]{-2,-2}"},
      {"mat_mul(int64[1,1]{4294967297}, int64[1,1]{2097153})", "int64[1,1]{9007203551805441}"},
      {"gemm(m, m, 1, transB=1, alpha=2, beta=-3)", "float32[2,2]{25,61,61,151}"},
      {"einsum(m, equation=ab->a)", "float32[2]{6,15}"},
      {"attention(float32[1,1,2,1]{0,0}, float32[1,1,2,1]{1,2}, float32[1,1,2,1]{2,6}, is_causal=1)",
       "float32[1,1,2,1]{2,4}"},
  });
}

TEST_CASE("what a query sees") {
  const auto check = [](const std::string& rest, const std::string& answer) {
    const std::string expression =
        "attention(float32[1,1,2,1]{0,0}, float32[1,1,4,1], float32[1,1,4,1]{2,6,10,30}, " + rest + ")";
    check_meanings({{expression.c_str(), ("float32[1,1,2,1]{" + answer + "}").c_str()}});
  };
  check("_, _, _, [3], is_causal=1", "4,6");
  check("_, _, _, [1], is_causal=1", "0,2");
  check("_, _, _, [3], left_window_size=0", "8,10");
  check("_, _, _, [4294967297]", "12,12");
  check("_, _, _, [4294967297], is_causal=1", "12,12");
  check("left_window_size=4294967296, right_window_size=4294967296", "12,12");
  check("left_window_size=0, right_window_size=1", "4,8");
  check("bool[2,4]{0,0,0,0,1,1,0,0}", "0,4");
  check("bool[2,4]{0,0,0,0,1,1,0,0}, softcap=0.5", "0,4");
}

// Its sizes are no multiples of the product's tiles and blocks.
TEST_CASE("a large product equals the plain sum") {
  Graph graph = parse_graph_text("a = float32[2,259,7]; b = float32[7,67]; y = mat_mul(a, b)");
  const Tensor got = interpret(graph, {}).at("y");
  double worst = 0;
  for (int64_t i = 0; i < got.count(); ++i) {
    double sum = 0;
    for (int64_t k = 0; k < 7; ++k)
      sum +=
          graph.constants["a"].get_double(i / 67 * 7 + k) * graph.constants["b"].get_double(k * 67 + i % 67);
    worst = std::max(worst, std::abs(got.get_double(i) - sum));
  }
  CHECK(got.shape() == Shape{2, 259, 67});
  CHECK(worst < 1e-6);
}

}  // namespace
}  // namespace vkfuse
