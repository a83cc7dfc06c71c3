#include <cmath>

#include "graph/ops/support.hpp"

namespace vkfuse {
namespace {

using enum Accepts;
using AttrType::integers, AttrType::number, AttrType::string;
using enum OpKind;

Types infer_copy(const NodeView& view) {
  const Node& node = view.node();
  const Shape shape = node.ints_attr("shape", view.shape(0));
  require_broadcast_to(view, 0, shape);
  return {{parse_dtype(node.string_attr("dtype", name_of(view.dtype(0)))), shape}};
}

Types infer_where(const NodeView& view) {
  require_type(view, 0, bools);
  require_same_type(view, 1);
  return {{view.dtype(1), broadcast_inputs(view)}};
}

// op(op(a, b), c)...
std::string chain(Builder& builder, std::string_view op, const Names& values) {
  std::string result = values[0];
  for (size_t i = 1; i < values.size(); ++i) result = builder.add(op, {result, values[i]});
  return result;
}

Names lower_extreme(const NodeView& view, Builder& builder) {
  if (view.node().inputs.size() == 2) return {};
  return {chain(builder, view.node().op, view.node().inputs)};
}

// Whether the input is known, and `dtype` holds each of its numbers.
bool survives_cast(const Tensor* input, DType dtype) {
  return input && input->cast(dtype).cast(input->dtype()) == *input;
}

// A large integer becomes an even float. Where it was odd, the power takes the sign of its base again.
std::string with_parity(Builder& builder, const std::string& power, const std::string& base,
                        const std::string& exponent) {
  const double first_gap = builder.type(base).dtype == DType::float32 ? 0x1p24 : 0x1p53;
  const std::string size = builder.add("abs", {builder.cast(exponent, builder.type(base).dtype)});
  const std::string odd = builder.cast(with_scalar(builder, "mod", exponent, 2), DType::boolean);
  const std::string lost =
      builder.add("and", {odd, with_scalar(builder, "greater_or_equal", size, first_gap)});
  // The reciprocal shows the sign of a zero.
  const std::string negative =
      with_scalar(builder, "less", builder.add("add", {base, builder.add("reciprocal", {base})}), 0);
  return builder.add("where", {builder.add("and", {lost, negative}), builder.add("neg", {power}), power});
}

// Mixed types meet in one that holds both well enough: an integer power must not be rounded down.
Names lower_pow(const NodeView& view, Builder& builder) {
  const DType dtype = view.dtype(0);
  if (dtype == view.dtype(1)) return {};
  require_type(view, 0, numbers);
  require_type(view, 1, numbers);
  DType common = is_float(dtype) || is_float(view.dtype(1)) ? working_type(dtype) : DType::int64;
  const bool exact = survives_cast(view.known(1), common);
  if (view.dtype(1) == DType::float64 && !exact) common = DType::float64;
  const std::string base = builder.cast(view.name(0), common);
  const std::string power = builder.add("pow", {base, builder.cast(view.name(1), common)});
  const bool rounds =
      is_float(common) && !exact && (view.dtype(1) == DType::int32 || view.dtype(1) == DType::int64);
  return {builder.cast(rounds ? with_parity(builder, power, base, view.name(1)) : power, dtype)};
}

Names lower_identity(const NodeView& view, Builder& /*builder*/) { return {view.name(0)}; }

Names lower_relu(const NodeView& view, Builder& builder) {
  return {builder.add("clamp", {view.name(0)}, {{"min", 0.0}})};
}

Names lower_hardtanh(const NodeView& view, Builder& builder) {
  const Node& node = view.node();
  return {builder.add("clamp", {view.name(0)},
                      {{"min", node.float_attr("min", -1)}, {"max", node.float_attr("max", 1)}})};
}

// Whether a number attribute can stand for this input exactly.
bool fits_attr(const Tensor* bound) {
  if (!bound) return false;
  const double value = bound->get_double(0);
  return is_float(bound->dtype()) ? !std::isnan(value) : std::abs(value) < 0x1p53;
}

Names lower_clip(const NodeView& view, Builder& builder) {
  require_same_type(view, 0);
  std::string result = view.name(0);
  Attrs bounds;
  // The lower bound comes first, so that a minimum above the maximum gives the maximum.
  for (const size_t input : {1, 2}) {
    if (!view.node().has_input(input)) continue;
    require_one_element(view, input);
    if (fits_attr(view.known(input))) {
      bounds[input == 1 ? "min" : "max"] = view.value(input).get_double(0);
      continue;
    }
    if (!bounds.empty()) result = builder.add("clamp", {result}, std::exchange(bounds, {}));
    result = builder.add(input == 1 ? "max" : "min", {result, builder.reshape(view.name(input), {})});
  }
  return {bounds.empty() ? result : builder.add("clamp", {result}, bounds)};
}

void refuse_training_dropout(const NodeView& view) {
  if (view.node().has_input(2) && view.value(2).count() > 0 && view.value(2).get_double(0) != 0) {
    unsupported("training mode is not supported; export the model in eval mode");
  }
}

Names lower_dropout(const NodeView& view, Builder& builder) {
  if (!view.node().has_output(1)) return {view.name(0)};
  return {view.name(0),
          builder.broadcast(builder.constant(Tensor::scalar(DType::boolean, 1)), view.shape(0))};
}

Names lower_cast_like(const NodeView& view, Builder& builder) {
  return {builder.cast(view.name(0), view.dtype(1))};
}

Names lower_sum(const NodeView& view, Builder& builder) {
  return {chain(builder, "add", view.node().inputs)};
}

Names lower_mean(const NodeView& view, Builder& builder) {
  require_type(view, 0, floats);
  require_same_type(view, 0);
  Names terms;
  for (size_t i = 0; i < view.node().inputs.size(); ++i) terms.push_back(widened(view, i, builder));
  const std::string mean =
      with_scalar(builder, "div", chain(builder, "add", terms), static_cast<double>(terms.size()));
  return {builder.cast(mean, view.dtype(0))};
}

Names lower_thresholded_relu(const NodeView& view, Builder& builder) {
  require_type(view, 0, floats);
  const std::string& x = view.name(0);
  const std::string above =
      with_scalar(builder, "greater", widened(view, 0, builder), view.node().float_attr("alpha", 1));
  return {builder.add("where", {above, x, builder.scalar_like(x, 0)})};
}

// x + bias below -lambd, x - bias above lambd, and 0 between.
Names lower_shrink(const NodeView& view, Builder& builder) {
  const double bias = view.node().float_attr("bias", 0);
  const double lambd = view.node().float_attr("lambd", 0.5);
  const std::string x = widened(view, 0, builder);
  const std::string upper =
      builder.add("where", {with_scalar(builder, "greater", x, lambd), with_scalar(builder, "sub", x, bias),
                            builder.scalar_like(x, 0)});
  const std::string result = builder.add(
      "where", {with_scalar(builder, "less", x, -lambd), with_scalar(builder, "add", x, bias), upper});
  return {builder.cast(result, view.dtype(0))};
}

std::vector<Schema> primitives() {
  std::vector<Schema> schemas = formula_ops();
  const auto named = [&](std::string_view op) -> Schema& {
    return *std::ranges::find(schemas, op, &Schema::name);
  };
  named("pow").lower = lower_pow;
  for (const char* op : {"max", "min"}) {
    named(op).min_inputs = 1;
    named(op).max_inputs = kAnyCount;
    named(op).lower = lower_extreme;
  }
  schemas.push_back({.name = "copy",
                     .traits = trait::kRearranges | trait::kCheap,
                     .kind = elementwise,
                     .attrs = {{"dtype", string}, {"shape", integers}},
                     .infer = infer_copy});
  schemas.push_back({.name = "where",
                     .traits = trait::kSelects,
                     .kind = elementwise,
                     .min_inputs = 3,
                     .max_inputs = 3,
                     .infer = infer_where});
  return schemas;
}

std::vector<Schema> composites() {
  return {
      // Its attributes concern only 8-bit floats.
      {.name = "cast_like",
       .traits = trait::kSelects,
       .kind = composite,
       .min_inputs = 2,
       .max_inputs = 2,
       .attrs = {{"saturate"}, {"round_mode", string}},
       .lower = lower_cast_like,
       .type_only_inputs = {1}},
      {.name = "clip", .traits = trait::kSelects, .kind = composite, .max_inputs = 3, .lower = lower_clip},
      {.name = "dropout",
       .kind = composite,
       .max_inputs = 3,
       .max_outputs = 2,
       .attrs = {{"seed"}},
       .static_inputs = {2},
       .lower = lower_dropout,
       .type_only_inputs = {1},
       .refuse = refuse_training_dropout},
      {.name = "hardtanh",
       .traits = trait::kSelects,
       .kind = composite,
       .attrs = {{"min", number, -1}, {"max", number, 1}},
       .lower = lower_hardtanh},
      {.name = "identity", .traits = trait::kRearranges, .kind = composite, .lower = lower_identity},
      {.name = "mean", .kind = composite, .max_inputs = kAnyCount, .lower = lower_mean},
      {.name = "relu", .traits = trait::kSelects, .kind = composite, .lower = lower_relu},
      {.name = "shrink",
       .traits = trait::kJumps,
       .kind = composite,
       .attrs = {{"bias", number}, {"lambd", number}},
       .lower = lower_shrink},
      {.name = "sum", .kind = composite, .max_inputs = kAnyCount, .lower = lower_sum},
      {.name = "thresholded_relu",
       .traits = trait::kJumps,
       .kind = composite,
       .attrs = {{"alpha", number}},
       .lower = lower_thresholded_relu},
  };
}

}  // namespace

std::vector<Schema> elementwise_ops() {
  std::vector<Schema> schemas = primitives();
  for (Schema& schema : composites()) schemas.push_back(std::move(schema));
  return schemas;
}

}  // namespace vkfuse
