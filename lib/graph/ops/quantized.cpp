// Between floats and the integers that stand for them.

#include <cmath>
#include "base/error.hpp"
#include "graph/encoding.hpp"
#include "graph/ops/families.hpp"
#include "graph/ops/support.hpp"

namespace vkfuse {
namespace {

Types infer_dequantize(const NodeView& view) {
  const Encoding encoding(view);
  require_type(view, kCodeScales, Accepts::floats);
  const auto require_matrix = [&](size_t input, int64_t width) {
    require_rank(view, input, 2, 2);
    const int64_t rows = view.shape(input)[0] == 1 ? 1 : view.shape(kCodes)[0];
    require_shape(view, input, {rows, input == kCodeScales ? width : std::max(width, view.shape(input)[1])});
    if (input != kCodeScales && view.dtype(input) != DType::int32)
      invalid("{}, but must hold int32", state_input(view, input));
  };
  require_matrix(kCodes, ceil_div(encoding.columns * encoding.bits, 32));
  require_matrix(kCodeScales, encoding.blocks());
  if (view.node().has_input(kCodeZeros))
    require_matrix(kCodeZeros, ceil_div(encoding.blocks() * encoding.zero_bits(), 32));
  return {{view.dtype(kCodeScales), {view.shape(kCodes)[0], encoding.columns}}};
}

// A scale or a zero point as float32, in a shape that broadcasts to the first input's.
std::string spread(const NodeView& view, Builder& builder, size_t input) {
  const std::string value = builder.cast(view.name(input), DType::float32);
  if (view.type(input).count() == 1) return builder.reshape(value, {});
  const Shape& shape = view.shape(0);
  const size_t axis = normalize_axis(view.node().int_attr("axis", 1), shape.size());
  if (view.node().int_attr("block_size", 0) == 0) {
    require_shape(view, input, {shape[axis]});
    return builder.reshape(value, joined({shape[axis]}, Shape(shape.size() - 1 - axis, 1)));
  }
  const int64_t block = positive_attr(view.node(), "block_size");
  Shape blocks = shape;
  blocks[axis] = ceil_div(shape[axis], block);
  require_shape(view, input, blocks);
  const std::string which =
      with_scalar(builder, "div", positions(builder, {shape[axis]}, 0), static_cast<double>(block));
  return builder.add("gather", {value, which}, {{"axis", static_cast<int64_t>(axis)}});
}

Names lower_dequantize_linear(const NodeView& view, Builder& builder) {
  const Node& node = view.node();
  require_type(view, 0, Accepts::wholes);
  require_type(view, 1, Accepts::floats);
  std::string steps = builder.cast(view.name(0), DType::float32);
  if (node.has_input(2)) steps = builder.add("sub", {steps, spread(view, builder, 2)});
  return {builder.cast(builder.add("mul", {steps, spread(view, builder, 1)}),
                       parse_dtype(node.string_attr("dtype", name_of(view.dtype(1)))))};
}

// "bits" narrows the range of the type that holds the result.
Names lower_quantize_linear(const NodeView& view, Builder& builder) {
  const Node& node = view.node();
  const DType dtype =
      parse_dtype(node.string_attr("dtype", name_of(node.has_input(2) ? view.dtype(2) : DType::uint8)));
  const auto width = static_cast<int64_t>(8 * size_of(dtype));
  const int64_t bits = node.int_attr("bits", width);
  if (is_float(dtype) || bits < 1 || bits > std::min<int64_t>(width, 16))
    unsupported("{} bits of {}", bits, name_of(dtype));
  const double lowest = lowest_of(dtype) / std::exp2(width - bits);
  const double highest = lowest + std::exp2(bits) - 1;
  const Names operands{builder.cast(view.name(0), DType::float32), spread(view, builder, 1)};
  const Tensor* zeros = node.has_input(2) ? view.known(2) : nullptr;
  if (node.has_input(2) && (!zeros || zeros->count() != 1)) {
    const std::string codes =
        builder.add("add", {builder.add("round_div", operands), spread(view, builder, 2)});
    return {builder.cast(builder.add("clamp", {codes}, {{"min", lowest}, {"max", highest}}), dtype)};
  }
  const double zero = zeros ? zeros->get_double(0) : 0;
  const std::string steps =
      builder.add("round_div", operands, {{"min", lowest - zero}, {"max", highest - zero}});
  return {builder.cast(zero == 0 ? steps : with_scalar(builder, "add", steps, zero), dtype)};
}

}  // namespace

std::vector<Schema> quantized_ops() {
  using enum OpKind;
  const AttrSchema dtype{"dtype", AttrType::string};
  return {
      {.name = "dequantize",
       .kind = view,
       .min_inputs = 2,
       .max_inputs = 3,
       .attrs = {{"bits"}, {"block"}, {"columns"}, {"zero"}},
       .infer = infer_dequantize},
      {.name = "dequantize_linear",
       .kind = composite,
       .min_inputs = 2,
       .max_inputs = 3,
       .attrs = {{"axis"}, {"block_size"}, dtype},
       .lower = lower_dequantize_linear},
      {.name = "quantize_linear",
       .kind = composite,
       .min_inputs = 2,
       .max_inputs = 3,
       .attrs = {{"axis"}, {"block_size"}, dtype, {"bits"}},
       .lower = lower_quantize_linear},
  };
}

}  // namespace vkfuse
