// Quantized operators. Integer products are taken in floats, in which whole numbers below 2^24 are exact.

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "formats/onnx/expansion.hpp"
#include "formats/onnx/operators.hpp"
#include "formats/onnx/tensors.hpp"
#include "graph/encoding.hpp"

namespace vkfuse::onnx {
namespace {

constexpr double kLargestByte = 255;

Names expand_quantize(Expansion& e) {
  e.integer("saturate", 1);  // which concerns only 8-bit floats
  if (const int64_t precision = e.integer("precision", 0); precision > 1)
    unsupported("dividing in another type than float32");
  Attrs attrs = e.attrs({"axis", "block_size"});
  std::optional<int64_t> bits = e.draft().packed_bits(e.optional(2));
  if (const int64_t type = e.integer("output_dtype", 0); type != 0) {
    const std::optional<PackedType> packed = packed_type(type);
    attrs["dtype"] = std::string(name_of(packed ? packed->dtype : to_dtype(type)));
    if (packed) bits = packed->bits;
  }
  if (bits) attrs["bits"] = *bits;
  return {e.add("quantize_linear", {e.input(0), e.input(1), e.optional(2)}, attrs)};
}

Names expand_dequantize(Expansion& e) {
  Attrs attrs = e.attrs({"axis", "block_size"});
  if (const int64_t type = e.integer("output_dtype", 0); type != 0)
    attrs["dtype"] = std::string(name_of(to_dtype(type)));
  return {e.add("dequantize_linear", {e.input(0), e.input(1), e.optional(2)}, attrs)};
}

Names expand_dynamic_quantize(Expansion& e) {
  const std::string& x = e.input(0);
  const std::string least = e.with("min", e.reduce("reduce_min", x), 0);
  const std::string span = e.add("sub", {e.with("max", e.reduce("reduce_max", x), 0), least});
  const std::string scale =
      e.add("where", {e.with("equal", span, 0), e.like(x, 1), e.with("div", span, kLargestByte)});
  const std::string zero = e.add("quantize_linear", {e.add("neg", {least}), scale});
  return {e.add("quantize_linear", {x, scale, zero}), scale, zero};
}

// An operand of an integer product, less its zero point. A list of those lies along `axis`.
struct WholeOperand {
  std::string value;
  double largest_sum = HUGE_VAL;  // of the magnitudes that one result multiplies
};

WholeOperand whole_weights(Expansion& e, const std::string& codes, const std::string& zero, int64_t axis) {
  WholeOperand operand{e.add("dequantize_linear", {codes, e.floats({1}), zero}, {{"axis", axis}})};
  const Tensor* known = e.draft().graph().constant(codes);
  const Tensor* zeros = e.draft().graph().constant(zero);
  if (!known || known->count() == 0 || known->shape().size() < 2 ||
      (!zero.empty() && (!zeros || zeros->count() == 0)))
    return operand;
  const size_t along = normalize_axis(axis, known->shape().size());
  const int64_t stride = strides_of(known->shape())[along];
  Ints sums(known->shape()[along]);
  for (int64_t i = 0, count = known->count(); i < count; ++i) {
    const int64_t column = i / stride % std::ssize(sums);
    sums[column] += std::abs(known->get_int(i) - (zeros ? zeros->get_int(column % zeros->count()) : 0));
  }
  operand.largest_sum = static_cast<double>(std::ranges::max(sums));
  return operand;
}

// As int32. Where a sum could pass 2^24, an operand is taken in two digits of four bits.
std::string exact_product(Expansion& e, const char* op, const std::string& a, const WholeOperand& b,
                          const Attrs& attrs) {
  constexpr double kDigit = 16;
  const auto digits = [&](const std::string& value,
                          bool splits) -> std::vector<std::pair<std::string, double>> {
    if (!splits) return {{value, 1}};
    const std::string high = e.add("floor", {e.with("mul", value, 1 / kDigit)});
    return {{high, kDigit}, {e.add("sub", {value, e.with("mul", high, kDigit)}), 1}};
  };
  const auto of_b = digits(b.value, b.largest_sum * kDigit > 0x1p24);
  Names terms;
  for (const auto& [left, left_unit] : digits(a, b.largest_sum * kLargestByte > 0x1p24)) {
    for (const auto& [right, right_unit] : of_b) {
      const std::string sums = e.cast(e.add(op, {left, right}, attrs), DType::int32);
      terms.push_back(left_unit * right_unit == 1 ? sums : e.with("mul", sums, left_unit * right_unit));
    }
  }
  return terms.size() == 1 ? terms[0] : e.add("sum", terms);
}

// A list is for the rows.
std::string for_rows(Expansion& e, const std::string& value) {
  const Tensor* known = e.draft().graph().constant(value);
  if (known && known->count() == 1) return value;
  return e.choose(e.add("and", {e.has_rank(value, 1), e.with("greater", e.add("size", {value}), 1)}),
                  e.unsqueeze(value, {-1}), value);
}

std::string whole_rows(Expansion& e, const std::string& codes, const std::string& zero) {
  const std::string steps = e.cast(codes, DType::float32);
  return zero.empty() ? steps : e.add("sub", {steps, for_rows(e, e.cast(zero, DType::float32))});
}

std::string integer_mat_mul(Expansion& e, size_t a, size_t a_zero, size_t b, size_t b_zero) {
  return exact_product(e, "mat_mul", whole_rows(e, e.input(a), e.optional(a_zero)),
                       whole_weights(e, e.input(b), e.optional(b_zero), -1), {});
}

std::string integer_conv(Expansion& e, size_t x, size_t x_zero, size_t w, size_t w_zero) {
  const std::string steps = e.add("dequantize_linear", {e.input(x), e.floats({1}), e.optional(x_zero)});
  return exact_product(e, "conv", steps, whole_weights(e, e.input(w), e.optional(w_zero), 0),
                       e.attrs({"auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"}));
}

// Sums of int32 in units of `unit`, as codes of the scale at input `first` and the zero point after it.
std::string requantized(Expansion& e, const std::string& sums, const std::string& unit, size_t first) {
  const std::string factor =
      e.add("div", {e.cast(unit, DType::float32), e.cast(e.input(first), DType::float32)});
  return e.add("quantize_linear",
               {e.add("mul", {e.cast(sums, DType::float32), factor}), e.floats({1}), e.input(first + 1)});
}

Names expand_qlinear_conv(Expansion& e) {
  const std::string sums = integer_conv(e, 0, 2, 3, 5);
  const std::string ones = e.with("min", e.add("shape", {e.input(3)}, {{"start", 2}}), 1);
  const auto for_channels = [&](const std::string& value) { return e.reshape(value, {-1, ones}); };
  return {requantized(e, e.plus(sums, e.has(8) ? for_channels(e.input(8)) : ""),
                      for_channels(e.add("mul", {e.input(1), e.input(4)})), 6)};
}

Names expand_qlinear_mat_mul(Expansion& e) {
  const std::string unit =
      e.add("mul", {for_rows(e, e.cast(e.input(1), DType::float32)), e.cast(e.input(4), DType::float32)});
  return {requantized(e, integer_mat_mul(e, 0, 2, 3, 5), unit, 6)};
}

Names expand_qgemm(Expansion& e) {
  std::string a = whole_rows(e, e.input(0), e.optional(2));
  if (e.integer("transA", 0) != 0) a = e.transpose(a, {1, 0});
  const bool turns = e.integer("transB", 0) != 0;
  WholeOperand b = whole_weights(e, e.input(3), e.optional(5), turns ? 0 : 1);
  if (turns) b.value = e.transpose(b.value, {1, 0});
  const std::string sums = e.plus(exact_product(e, "mat_mul", a, b, {}), e.optional(6));
  const std::string unit = e.add("mul", {e.with("mul", e.input(1), e.number("alpha", 1)), e.input(4)});
  return {e.has(7) ? requantized(e, sums, unit, 7) : e.add("mul", {e.cast(sums, DType::float32), unit})};
}

std::string real_mat_mul(Expansion& e, const std::string& sums, const std::string& unit, size_t bias) {
  return e.plus(e.add("mul", {e.add("cast_like", {sums, unit}), unit}), e.optional(bias));
}

Names expand_dynamic_mat_mul(Expansion& e) {
  const Names a = expand_dynamic_quantize(e);
  const std::string sums = exact_product(e, "mat_mul", whole_rows(e, a[0], a[2]),
                                         whole_weights(e, e.input(1), e.optional(3), -1), {});
  return {real_mat_mul(e, sums, e.add("mul", {a[1], e.input(2)}), 4)};
}

// The codes at input `first`, by the scale and the zero point after them.
std::string real_input(Expansion& e, size_t first) {
  return e.add("dequantize_linear", {e.input(first), e.input(first + 1), e.optional(first + 2)});
}

Names as_codes(Expansion& e, const std::string& value, size_t scale, size_t like) {
  return {e.add("quantize_linear",
                {value, e.input(scale), e.has(scale + 1) ? e.input(scale + 1) : e.like(e.input(like), 0)})};
}

// The operator that the name ends in, on real values.
Names expand_qlinear(Expansion& e) {
  const std::string op = op_name(e.node().op.substr(std::string_view("com.microsoft.QLinear").size()));
  if (op == "add" || op == "mul") return as_codes(e, e.add(op, {real_input(e, 0), real_input(e, 3)}), 6, 0);
  if (e.integer("channels_last", 0) != 0) unsupported("its attribute 'channels_last'");
  if (op == "softmax" && e.integer("opset", 13) < 13 && e.integer("axis", -1) != -1)
    unsupported("the softmax of an opset below 13");
  return as_codes(e,
                  e.add(op, {real_input(e, 0)},
                        e.attrs({"alpha", "auto_pad", "axis", "ceil_mode", "count_include_pad",
                                 "kernel_shape", "pads", "strides"})),
                  3, 0);
}

Names expand_qlinear_concat(Expansion& e) {
  Names parts;
  for (size_t first = 2; first < e.node().inputs.size(); first += 3) parts.push_back(real_input(e, first));
  return as_codes(e, e.concat(parts, e.integer("axis")), 0, 2);
}

const Tensor& known_input(Expansion& e, size_t input) {
  const Tensor* known = e.draft().graph().constant(e.input(input));
  if (!known) unsupported("quantized weights that are not constants");
  return *known;
}

// A matrix whose codes lie in bytes, each row from a new byte, as do those of its zero points.
std::string decoded_bytes(Expansion& e, size_t data, const Shape& shape, int64_t bits, int64_t block) {
  const int64_t rows = shape[0];
  if (bits != 2 && bits != 4 && bits != 8) unsupported("codes of {} bits", bits);
  if (block < 1 || element_count(shape) == 0)
    invalid("its matrix {} in blocks of {} is empty", to_string(shape), block);
  const int64_t blocks = ceil_div(shape[1], block);
  const auto as_words = [&](size_t input, int64_t columns, int64_t wide) {
    const Tensor& bytes = known_input(e, input);
    if (bytes.dtype() != DType::uint8) unsupported("codes or zero points of {}", name_of(bytes.dtype()));
    const int64_t width = bytes.count() / rows;
    if (bytes.count() % rows != 0 || 8 * width < columns * bits)
      invalid("'{}' is {}, which does not hold {} rows of {}", e.input(input), to_string(bytes.type()), rows,
              columns);
    if (wide == bits && width % 4 == 0)
      return e.draft().constant(bytes.reinterpreted({DType::int32, {rows, width / 4}}));
    return e.draft().constant(packed_fields(rows, columns, wide, [&](int64_t row, int64_t column) {
      return bytes.bits_at(row * width * (8 / bits) + column, bits);
    }));
  };
  return e.add("dequantize",
               {as_words(data, shape[1], bits), e.reshape(e.input(2), {rows, blocks}),
                e.has(3) ? as_words(3, blocks, 8) : ""},
               {{"bits", bits}, {"block", block}, {"columns", shape[1]}, {"zero", 1 << (bits - 1)}});
}

Names expand_mat_mul_n_bits(Expansion& e) {
  e.integer("accuracy_level", 0);  // the least that will do
  const std::string weights =
      decoded_bytes(e, 1, {e.integer("N"), e.integer("K")}, e.integer("bits", 4), e.integer("block_size"));
  return {e.plus(e.add("mat_mul", {e.input(0), e.transpose(weights, {1, 0})}), e.optional(5))};
}

Names expand_gather_block_quantized(Expansion& e) {
  const int64_t block = e.integer("block_size", 128);
  const int64_t axis = e.integer("quantize_axis", 1);
  const int64_t bits = e.integer("bits", 4);
  const Tensor codes = known_input(e, 0);
  std::string table;
  if (e.draft().packed_bits(e.input(0))) {
    table = e.add("dequantize_linear", {e.input(0), e.input(2), e.optional(3)},
                  {{"axis", axis}, {"block_size", block}});
  } else {
    Shape shape = codes.shape();
    if (normalize_axis(axis, shape.size()) + 1 != shape.size() || bits < 1 || codes.count() == 0)
      unsupported("bytes that are not quantized along their last axis");
    const int64_t rows = codes.count() / shape.back();
    shape.back() *= 8 / bits;
    table = e.add("reshape", {decoded_bytes(e, 0, {rows, shape.back()}, bits, block), e.list(shape)});
  }
  return {e.add("gather", {table, e.input(1)}, {{"axis", e.integer("gather_axis", 0)}})};
}

}  // namespace

Expanders quantized_expanders() {
  return {
      {"ConvInteger", [](Expansion& e) { return Names{integer_conv(e, 0, 2, 1, 3)}; }},
      {"DequantizeLinear", expand_dequantize},
      {"DynamicQuantizeLinear", expand_dynamic_quantize},
      {"MatMulInteger", [](Expansion& e) { return Names{integer_mat_mul(e, 0, 2, 1, 3)}; }},
      {"QLinearConv", expand_qlinear_conv},
      {"QLinearMatMul", expand_qlinear_mat_mul},
      {"QuantizeLinear", expand_quantize},
      {"com.microsoft.DequantizeLinear", expand_dequantize},
      {"com.microsoft.DynamicQuantizeMatMul", expand_dynamic_mat_mul},
      {"com.microsoft.GatherBlockQuantized", expand_gather_block_quantized},
      {"com.microsoft.MatMulIntegerToFloat",
       [](Expansion& e) {
         return Names{
             real_mat_mul(e, integer_mat_mul(e, 0, 4, 1, 5), e.add("mul", {e.input(2), e.input(3)}), 6)};
       }},
      {"com.microsoft.MatMulNBits", expand_mat_mul_n_bits},
      {"com.microsoft.QGemm", expand_qgemm},
      {"com.microsoft.QLinearAdd", expand_qlinear},
      {"com.microsoft.QLinearAveragePool", expand_qlinear},
      {"com.microsoft.QLinearConcat", expand_qlinear_concat},
      {"com.microsoft.QLinearGlobalAveragePool", expand_qlinear},
      {"com.microsoft.QLinearLeakyRelu", expand_qlinear},
      {"com.microsoft.QLinearMul", expand_qlinear},
      {"com.microsoft.QLinearSigmoid", expand_qlinear},
      {"com.microsoft.QLinearSoftmax", expand_qlinear},
      {"com.microsoft.QuantizeLinear", expand_quantize},
  };
}

}  // namespace vkfuse::onnx
