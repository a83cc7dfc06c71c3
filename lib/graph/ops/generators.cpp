#include <algorithm>
#include <cmath>

#include "graph/ops/support.hpp"

// Ops whose results come from shapes and positions.
namespace vkfuse {
namespace {

Names lower_shape(const NodeView& view, Builder& builder) {
  const int64_t rank = std::ssize(view.shape(0));
  const auto bound = [&](std::string_view key, int64_t fallback) {
    const int64_t axis = view.node().int_attr(key, fallback);
    return static_cast<size_t>(std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank));
  };
  return {builder.list(part(view.shape(0), bound("start", 0), bound("end", rank)))};
}

Names lower_size(const NodeView& view, Builder& builder) {
  return {builder.constant(Tensor::list({view.type(0).count()}).reshaped({}))};
}

Names lower_constant_of_shape(const NodeView& view, Builder& builder) {
  const Shape shape = static_ints(view, 0);
  if (!view.node().has_input(1))
    return {builder.broadcast(builder.constant(Tensor::scalar(DType::float32, 0)), shape)};
  require_one_element(view, 1);
  return {builder.broadcast(builder.reshape(view.name(1), {}), shape)};
}

// ceil((limit - start) / step), not below 0. For integers it is exact, though the difference may overflow.
double range_length(const Tensor& start, const Tensor& limit, const Tensor& step) {
  if (is_float(start.dtype())) {
    // In double, as ONNX Runtime and NumPy take it: 0.3f / 0.1f is a little more than 3.
    return std::max(std::ceil((limit.get_double(0) - start.get_double(0)) / step.get_double(0)), 0.0);
  }
  const bool rising = step.get_int(0) > 0;
  const int64_t low = (rising ? start : limit).get_int(0);
  const int64_t high = (rising ? limit : start).get_int(0);
  if (high <= low) return 0;
  const auto stride = static_cast<uint64_t>(step.get_int(0));
  const uint64_t span = static_cast<uint64_t>(high) - static_cast<uint64_t>(low);
  const uint64_t length = (span - 1) / (rising ? stride : 0 - stride) + 1;
  return static_cast<double>(length);
}

Names lower_range(const NodeView& view, Builder& builder) {
  require_type(view, 0, Accepts::numbers);
  require_same_type(view, 0);
  for (const size_t input : {0, 1, 2}) require_one_element(view, input);
  if (view.value(2).get_double(0) == 0) invalid("its step '{}' is 0", view.name(2));
  const double length = range_length(view.value(0), view.value(1), view.value(2));
  if (std::isnan(length) || length > static_cast<double>(kMaxElements)) {
    invalid("it has {} elements; the limit is {}", length, kMaxElements);
  }
  return {progression(builder, view.value(0), view.value(2), static_cast<int64_t>(length))};
}

Names lower_trilu(const NodeView& view, Builder& builder) {
  require_rank(view, 0, 2);
  const Shape matrix = part(view.shape(0), view.rank(0) - 2);
  const std::string_view keep = view.node().int_attr("upper", 1) != 0 ? "greater_or_equal" : "less_or_equal";
  const std::string kept =
      diagonal_mask(builder, keep, matrix[0], matrix[1], view.node().has_input(1) ? static_int(view, 1) : 0);
  return {builder.add("where", {kept, view.name(0), builder.scalar_like(view.name(0), 0)})};
}

Names lower_eye_like(const NodeView& view, Builder& builder) {
  require_rank(view, 0, 2, 2);
  const Node& node = view.node();
  const std::string ones =
      diagonal_mask(builder, "equal", view.shape(0)[0], view.shape(0)[1], node.int_attr("k", 0));
  return {builder.cast(ones, parse_dtype(node.string_attr("dtype", name_of(view.dtype(0)))))};
}

// An index counts from the end if it is negative. One that is out of range turns nothing on.
Names lower_one_hot(const NodeView& view, Builder& builder) {
  require_one_element(view, 1);
  require_shape(view, 2, {2});
  const int64_t depth = view.value(1).get_int(0);
  if (depth < 1) invalid("its depth '{}' is {}, but must be at least 1", view.name(1), depth);
  const size_t axis = normalize_axis(view.node().int_attr("axis", -1), view.rank(0) + 1);
  Shape shape = joined(joined(part(view.shape(0), 0, axis), {1}), part(view.shape(0), axis));
  const std::string given = builder.cast(builder.reshape(view.name(0), shape), DType::int64);
  const std::string from_end = with_scalar(builder, "add", given, static_cast<double>(depth));
  const std::string index = builder.add("where", {with_scalar(builder, "less", given, 0), from_end, given});
  shape[axis] = depth;
  const std::string hot =
      builder.add("equal", {index, builder.cast(positions(builder, shape, axis), DType::int64)});
  return {builder.add("where",
                      {hot, builder.slice(view.name(2), 0, 1, 2), builder.slice(view.name(2), 0, 0, 1)})};
}

Names lower_hardmax(const NodeView& view, Builder& builder) {
  const size_t axis = reduced_axes(view)[0];
  const std::string best = builder.add("arg_max", {view.name(0)}, {{"axis", static_cast<int64_t>(axis)}});
  const std::string hot =
      builder.add("equal", {builder.cast(best, DType::int32), positions(builder, view.shape(0), axis)});
  return {builder.cast(hot, view.dtype(0))};
}

}  // namespace

std::vector<Schema> generator_ops() {
  using enum OpKind;
  return {
      {.name = "constant_of_shape",
       .kind = composite,
       .max_inputs = 2,
       .static_inputs = {0},
       .lower = lower_constant_of_shape},
      {.name = "eye_like",
       .kind = composite,
       .attrs = {{"dtype", AttrType::string}, {"k"}},
       .lower = lower_eye_like,
       .type_only_inputs = {0}},
      {.name = "hardmax",
       .traits = trait::kWhole,
       .kind = composite,
       .attrs = {{"axis"}},
       .lower = lower_hardmax},
      {.name = "one_hot",
       .kind = composite,
       .min_inputs = 3,
       .max_inputs = 3,
       .attrs = {{"axis"}},
       .static_inputs = {1},
       .lower = lower_one_hot},
      {.name = "range",
       .kind = composite,
       .min_inputs = 3,
       .max_inputs = 3,
       .static_inputs = {0, 1, 2},
       .lower = lower_range},
      {.name = "shape",
       .kind = composite,
       .attrs = {{"start"}, {"end"}},
       .lower = lower_shape,
       .type_only_inputs = {0}},
      {.name = "size", .kind = composite, .lower = lower_size, .type_only_inputs = {0}},
      {.name = "trilu",
       .kind = composite,
       .max_inputs = 2,
       .attrs = {{"upper"}},
       .static_inputs = {1},
       .lower = lower_trilu},
  };
}

}  // namespace vkfuse
