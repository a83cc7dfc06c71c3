#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "kernels/variants.hpp"
#include "reference/reference.hpp"
#include "session/binding.hpp"
#include "session/loaded_plan.hpp"
#include "support/catch.hpp"

using namespace vkfuse;

namespace {

// A graph of one kernel, by the likeliest variant of a family.
Tensor run_family(const Graph& graph, const Capabilities& capabilities, const std::string& family,
                  const Tensors& inputs) {
  const Plan first = make_plan(graph, capabilities);
  const Step& step = *first.steps().at(0);
  const auto variant = std::ranges::find(step.candidates, family, &Candidate::family);
  REQUIRE(variant != step.candidates.end());
  Plan plan = make_plan(graph, capabilities, {.choices = {{step.key, variant->name}}});
  return LoadedPlan(test_device(), graph, std::move(plan)).run(inputs).begin()->second;
}

}  // namespace

TEST_CASE("pointwise convolution, with ragged tiles and a residual") {
  Net net;
  const auto x = net.stored({1, 72, 7, 5});
  check_families(net.optimized({net.op("relu", {net.op("add", {net.conv(x, 72), x})})}),
                 {"dot", "fma", "lanes", "staged", "tiled", "direct", "twofold"});
}

TEST_CASE("every candidate of a small pointwise convolution") {
  Net net;
  const Graph graph = net.optimized({net.op("hardswish", {net.conv(net.stored({1, 20, 1, 3}), 6)})});
  CHECK(check_variants(graph, {.precision = Precision::fp16, .all = true}).size() >= 3);
}

TEST_CASE("strided 3x3 convolution over a batch") {
  Net net;
  check_families(net.optimized({net.conv(net.stored({2, 32, 9, 8}), 22, 3, 2)}),
                 {"dot", "fma", "lanes", "staged", "tiled"});
}

TEST_CASE("a stem, which reads the input as the host wrote it") {
  Net net;
  check_families(net.optimized({net.mean(net.conv(net.input({1, 3, 13, 12}), 16, 5, 2))}),
                 {"fma", "lanes", "staged", "tiled"});
}

TEST_CASE("grouped and dilated convolution") {
  Net net;
  check_families(net.optimized({net.conv(net.stored({1, 24, 4, 3}), 24, 3, 1, 3, 2)}),
                 {"fma", "lanes", "staged"});
}

TEST_CASE("transposed convolution") {
  Net net;
  const auto y = net.op("conv_transpose", {net.stored({1, 8, 2, 3}), net.weight({8, 5, 3, 3}, 18)},
                        {{"strides", Ints{2, 2}}});
  check_families(net.optimized({y}), {"fma", "lanes", "staged"});
}

TEST_CASE("linear layer over tokens") {
  Net net;
  check_families(net.optimized({net.op("gelu", {net.linear(net.stored({1, 19, 48}, 2), 35)})}),
                 {"fma", "lanes", "tiled"});
}

TEST_CASE("a long row that takes work is computed once in each workgroup") {
  const Graph graph = optimized_text(
      "g = input float32[1,2100]; u = input float32[1,2100]; y = mat_mul(mul(swish(g), u), "
      "float32[2100,20])");
  const Plan plan = make_plan(graph, desktop_capabilities());
  REQUIRE(plan.steps().size() == 1);
  CHECK(plan.steps()[0]->variant.family.starts_with("row-"));
  check_families(graph, {"row-fma", "row-lanes"});
}

TEST_CASE("product of two values, with a broadcast batch") {
  Net net;
  check_families(net.optimized({net.op("mat_mul", {net.input({2, 3, 5, 9}), net.input({3, 9, 7})})}),
                 {"dot", "fma", "lanes"});
}

TEST_CASE("product of two values that spans several tiles and ends in the middle of a stage") {
  Net net;
  check_families(net.optimized({net.op("mat_mul", {net.input({2, 1, 37, 70}), net.input({2, 70, 21})})}),
                 {"tiled"});
}

TEST_CASE("grouped convolution whose groups are not whole blocks of channels") {
  Net net;
  check_families(net.optimized({net.conv(net.stored({1, 12, 5, 4}), 40, 3, 1, 2)}), {"tiled"});
}

TEST_CASE("3x3 convolution whose tiles do not divide its height") {
  Net net;
  check_families(net.optimized({net.op("relu", {net.conv(net.stored({2, 32, 7, 5}), 24, 3)})}),
                 {"patch", "twofold-patch"});
}

TEST_CASE("patches that reach across pictures and past a sheet's edge") {
  Net net;
  const auto [shape, kernel, attrs] = GENERATE(table<Shape, Shape, Attrs>(
      {{{5, 16, 3, 4}, {20, 16, 3, 3}, {{"pads", Ints{1, 1, 1, 1}}}},
       {{2, 32, 6, 19}, {24, 32, 3, 2}, {{"pads", Ints{1, 0, 1, 1}}}},
       {{1, 16, 3, 67}, {16, 16, 2, 3}, {{"pads", Ints{0, 2, 1, 0}}, {"dilations", Ints{1, 2}}}},
       {{2, 64, 11, 9}, {8, 32, 2, 2}, {{"strides", Ints{3, 2}}, {"group", 2}}},
       {{2, 3, 12, 11}, {40, 3, 4, 7}, {{"strides", Ints{2, 2}}, {"pads", Ints{1, 3, 1, 3}}}},
       {{2, 16, 6, 32}, {16, 16, 3, 3}, {{"pads", Ints{1, 1, 1, 1}}}},
       {{2, 3, 24, 16}, {16, 3, 3, 3}, {{"strides", Ints{2, 2}}, {"pads", Ints{1, 1, 1, 1}}}},
       {{1, 64, 7, 5}, {72, 64, 1, 1}, {}},
       {{2, 32, 45}, {16, 32, 3}, {{"strides", Ints{2}}, {"pads", Ints{1, 1}}}}}));
  const auto y =
      net.op("conv", {net.stored(shape), net.weight(kernel, element_count(kernel) / kernel[0])}, attrs);
  const Graph graph = net.optimized({y});
  const bool has_matrices = test_device().capabilities().matrix.has_value();
  CHECK(is_among("patch", check_variants(graph, {.precision = Precision::fp16, .family = "patch"})) ==
        has_matrices);
  if (has_matrices && kernel[1] >= 16 && shape[2] > 3)
    CHECK(is_among("hybrid", check_variants(graph, {.precision = Precision::fp16, .family = "hybrid"})));
  if (has_matrices && element_count(kernel) / kernel[0] >= 64)
    CHECK(is_among("twofold-patch", check_variants(graph, {.family = "twofold-patch"})));
}

TEST_CASE("transposed convolution whose padding shifts its phases") {
  Net net;
  const auto y = net.op("conv_transpose", {net.stored({2, 8, 5}), net.weight({8, 4, 7}, 18)},
                        {{"strides", Ints{3}}, {"pads", Ints{4, 1}}, {"group", 2}});
  check_families(net.optimized({y}), {"fma", "lanes"});
}

TEST_CASE("transposed convolution whose phases are columns") {
  const auto [inputs, outputs, kernel, strides, pads, groups] =
      GENERATE(table<int64_t, int64_t, Ints, Ints, Ints, int64_t>(
          {{64, 16, {2, 2}, {2, 2}, {0, 0, 0, 0}, 1}, {16, 48, {4, 3}, {2, 3}, {1, 2, 0, 1}, 2}}));
  Net net;
  const auto y =
      net.op("conv_transpose",
             {net.stored({1, inputs, 4, 5}), net.weight({inputs, outputs, kernel[0], kernel[1]}, 16),
              net.weight({groups * outputs}, 1)},
             {{"strides", strides}, {"pads", pads}, {"group", groups}});
  check_families(net.optimized({y}), {"fma", "lanes"});
}

TEST_CASE("an fp32 product on matrices is as exact as a plain one, at any magnitude") {
  const double size = GENERATE(1e-30, 1.0, 1e30);
  Capabilities capabilities = test_device().capabilities();
  capabilities.software = false;
  if (!capabilities.matrix) return;  // which the tests of the families do not excuse in CI
  Net net;
  const Graph graph =
      net.optimized({net.op("mat_mul", {net.input({1, 32, 512}), net.weight({512, 32}, 512)})});
  Tensors inputs = random_inputs(graph);
  Tensor& x = inputs.begin()->second;
  for (int64_t i = 0; i < x.count(); ++i) x.set_double(i, x.get_double(i) * size);
  x.set_double(3, HUGE_VAL);
  x.set_double(512 + 5, std::nan(""));
  const Tensor want = interpret(graph, inputs).begin()->second;

  const auto error_of = [&](const std::string& family) {
    const Tensor got = run_family(graph, capabilities, family, inputs);
    double squares = 0;
    for (int64_t i = 0; i < want.count(); ++i) {
      const double exact = want.get_double(i);
      if (std::isfinite(exact)) squares += std::pow(got.get_double(i) - exact, 2);
      if (!std::isfinite(exact))
        CHECK((got.get_double(i) == exact || (std::isnan(exact) && std::isnan(got.get_double(i)))));
    }
    return std::sqrt(squares);
  };
  CHECK(error_of("twofold") <= 2 * error_of("tiled"));
  CHECK(error_of("twofold-patch") <= 2 * error_of("tiled"));
}

TEST_CASE("each pixel of an fp32 convolution is exact, however its neighbours in a patch differ") {
  Capabilities capabilities = test_device().capabilities();
  capabilities.software = false;
  if (!capabilities.matrix) return;
  constexpr int64_t kHeight = 3;
  constexpr int64_t kWidth = 32;
  Net net;
  const Graph graph =
      net.optimized({net.op("conv", {net.input({1, 32, kHeight, kWidth}), net.weight({16, 32, 3, 3}, 288)},
                            {{"pads", Ints{1, 1, 1, 1}}})});
  constexpr std::array kSizes{1.0, 1e-30, 1e30, 0.0, 1e-4, 1e7, 1e-12, 1.0};
  Tensors inputs = random_inputs(graph);
  Tensor& x = inputs.begin()->second;
  for (int64_t i = 0; i < x.count(); ++i) x.set_double(i, x.get_double(i) * kSizes.at(i % kWidth / 4));
  x.set_double(0, HUGE_VAL);
  x.set_double(kWidth - 1, std::nan(""));
  const Tensor want = interpret(graph, inputs).begin()->second;
  const Tensor got = run_family(graph, capabilities, "twofold-patch", inputs);
  for (int64_t pixel = 0; pixel < kHeight * kWidth; ++pixel) {
    double size = 0;
    double error = 0;
    for (int64_t i = pixel; i < want.count(); i += kHeight * kWidth) {
      const double exact = want.get_double(i);
      if (!std::isfinite(exact))
        CHECK((got.get_double(i) == exact || (std::isnan(exact) && std::isnan(got.get_double(i)))));
      if (!std::isfinite(exact)) continue;
      size = std::hypot(size, exact);
      error = std::hypot(error, got.get_double(i) - exact);
    }
    INFO(pixel);
    CHECK(error <= 1e-6 * size);
  }
}

TEST_CASE("products of bytes, with padding, groups and a zero point") {
  const Graph graph = optimized_text(GENERATE(
      "x = input float32[2,32,7,5]; a = dequantize_linear(quantize_linear(x, 0.01, uint8[]{99}), 0.01, "
      "uint8[]{99});"
      "y = conv(a, dequantize_linear(int8[24,32,3,3], float32[24], axis=0), float32[24], pads=[1,1,1,1])",
      "x = input float32[2,64,4,18]; a = dequantize_linear(quantize_linear(x, 0.01, uint8[]{0}), 0.01, "
      "uint8[]{0});"
      "y = conv(a, dequantize_linear(int8[24,64,3,3], 0.1), pads=[1,1,1,1])",
      "x = input float32[1,80,6,5]; a = dequantize_linear(quantize_linear(x, 0.01, int8[]{-9}), 0.01, "
      "int8[]{-9});"
      "y = conv(a, dequantize_linear(int8[40,40,2,2], 0.1), group=2)"));
  const bool has_bytes = test_device().capabilities().matrix && test_device().capabilities().byte_matrix;
  CHECK(is_among("int8-direct", check_variants(graph)) == has_bytes);
  if (has_bytes) CHECK(is_among("int8-hybrid", check_variants(graph, {.family = "int8-hybrid"})));
}

TEST_CASE("a stem quantizes its picture as it loads it") {
  const Graph graph = optimized_text(
      "x = input float32[1,3,20,23]; a = dequantize_linear(quantize_linear(x, 0.01, uint8[]{99}), 0.01, "
      "uint8[]{99});"
      "y = conv(a, dequantize_linear(int8[64,3,7,7], float32[64], axis=0), strides=[2,2], pads=[3,3,3,3])");
  CHECK(make_plan(graph, test_device().capabilities(), {}).steps().size() == 1);
  CHECK(is_among("patch", check_variants(graph, {.family = "patch"})) ==
        test_device().capabilities().matrix.has_value());
}

TEST_CASE("codes that are broadcast as they are widened") {
  const Graph graph = optimized_text(
      "x = input float32[4,1,8]; z = input float32[4,6,8];"
      "y = mul(sub(copy(quantize_linear(x, 0.01, uint8[]{99}), dtype=float32, shape=[4,6,8]), 99), z)");
  CHECK(check_variants(graph) == Names{"elementwise"});
}

TEST_CASE("layers that differ in their scales and zero points share a shader") {
  std::string text = "x = input float32[4,300]";
  for (int i = 0; i < 4; ++i) {
    text += fmt::format("; y{0} = quantize_linear(reduce_max(mul(x, 1.{0}5), [0]), 0.0{0}7, int8[]{{{1}}})",
                        i, 3 * i - 7);
  }
  const Graph graph = optimized_text(text.c_str());
  const Plan plan = make_plan(graph, test_device().capabilities());
  const Tensors inputs = random_inputs(graph);
  CHECK(plan.steps().size() == 4);
  CHECK(plan.shaders.size() == 1);
  CHECK(LoadedPlan(test_device(), graph, plan).run(inputs) == interpret(graph, inputs));
}

TEST_CASE("unsigned codes round ties to even, and saturate") {
  const double scale = GENERATE(0.25, 3.0, 0x1p-30);
  const Graph graph = optimized_text(
      fmt::format("x = input float32[1200]; y = quantize_linear(x, {}, uint8[]{{0}})", scale).c_str());
  std::vector<double> values{HUGE_VAL, -HUGE_VAL, 3e38, -3e38};
  for (double halves = -9; values.size() < 1200; ++halves) {
    const auto value = static_cast<float>(halves / 2 * scale);
    values.insert(values.end(), {value, std::nextafter(value, 1e9F)});
  }
  const Tensors inputs{{"x", Tensor::from_doubles({DType::float32, {1200}}, values)}};
  const Tensors got =
      LoadedPlan(test_device(), graph, make_plan(graph, test_device().capabilities())).run(inputs);
  CHECK(got.at("y").to_ints() == interpret(graph, inputs).at("y").to_ints());
}
