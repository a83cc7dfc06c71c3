#include <cmath>

#include "graph/ops/support.hpp"

namespace vkfuse {
namespace {

void check_factors(const NodeView& view, int64_t columns, int64_t rows) {
  require_type(view, 0, Accepts::numbers);
  require_same_type(view, 0);
  if (columns != rows) {
    invalid("{} and {}, but {} columns cannot multiply {} rows", state_input(view, 0), state_input(view, 1),
            columns, rows);
  }
}

Types infer_mat_mul(const NodeView& view) {
  const Shape& a = view.shape(0);
  const Shape& b = view.shape(1);
  check_factors(view, a.back(), b[b.size() - 2]);
  const Shape batch = broadcast_shapes(part(a, 0, a.size() - 2), part(b, 0, b.size() - 2));
  return {{view.dtype(0), joined(batch, {a[a.size() - 2], b.back()})}};
}

// A vector is a matrix of one row on the left, or of one column on the right. The result lacks that axis.
Names lower_mat_mul(const NodeView& view, Builder& builder) {
  require_rank(view, 0, 1);
  require_rank(view, 1, 1);
  const Shape& a = view.shape(0);
  const Shape& b = view.shape(1);
  if (a.size() > 1 && b.size() > 1) return {};
  check_factors(view, a.back(), b[b.size() > 1 ? b.size() - 2 : 0]);
  const std::string left = a.size() == 1 ? builder.reshape(view.name(0), {1, a[0]}) : view.name(0);
  const std::string right = b.size() == 1 ? builder.reshape(view.name(1), {b[0], 1}) : view.name(1);
  const Shape shape = b.size() == 1 ? part(a, 0, a.size() - 1) : joined(part(b, 0, b.size() - 2), {b.back()});
  return {builder.reshape(builder.add("mat_mul", {left, right}), shape)};
}

std::string scaled(Builder& builder, const std::string& value, double factor) {
  if (factor == 1) return value;
  if (!is_float(builder.type(value).dtype) && factor != std::trunc(factor)) {
    unsupported("integers cannot be scaled by {}", factor);
  }
  return with_scalar(builder, "mul", value, factor);
}

Names lower_gemm(const NodeView& view, Builder& builder) {
  const Node& node = view.node();
  const double alpha = node.float_attr("alpha", 1);
  const double beta = node.float_attr("beta", 1);
  require_same_type(view, 0);
  // A half would round the attributes, and might not hold the product before it is scaled.
  const bool widens = is_float(view.dtype(0)) && (alpha != 1 || (beta != 1 && beta != 0));
  const auto operand = [&](size_t input) {
    return widens ? widened(view, input, builder) : view.name(input);
  };
  const auto factor = [&](size_t input, std::string_view transposed) {
    require_rank(view, input, 2, 2);
    return node.int_attr(transposed, 0) != 0 ? builder.transpose(operand(input), {1, 0}) : operand(input);
  };
  const std::string a = factor(0, "transA");
  const std::string b = factor(1, "transB");
  check_factors(view, builder.shape(a)[1], builder.shape(b)[0]);
  const std::string product = scaled(builder, builder.add("mat_mul", {a, b}), alpha);
  if (!node.has_input(2) || beta == 0) return {builder.cast(product, view.dtype(0))};
  require_broadcast_to(view, 2, builder.shape(product));
  return {builder.cast(builder.add("add", {product, scaled(builder, operand(2), beta)}), view.dtype(0))};
}

}  // namespace

std::vector<Schema> matrix_ops() {
  return {
      {.name = "gemm",
       .kind = OpKind::composite,
       .min_inputs = 2,
       .max_inputs = 3,
       .attrs = {{"alpha", AttrType::number}, {"beta", AttrType::number}, {"transA"}, {"transB"}},
       .lower = lower_gemm},
      {.name = "mat_mul",
       .traits = trait::kMultiplies,
       .min_inputs = 2,
       .max_inputs = 2,
       .infer = infer_mat_mul,
       .lower = lower_mat_mul},
  };
}

}  // namespace vkfuse
