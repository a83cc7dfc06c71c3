#include "graph/ops/support.hpp"

// Ops that work along axes: reductions, softmax, scans and selection.
namespace vkfuse {
namespace {

Shape reduced_shape(const NodeView& view) {
  constexpr int64_t kDropped = -1;
  Shape shape = view.shape(0);
  for (const size_t axis : reduced_axes(view))
    shape[axis] = view.node().int_attr("keepdims", 1) != 0 ? 1 : kDropped;
  std::erase(shape, kDropped);
  return shape;
}

Types infer_reduce(const NodeView& view) {
  const std::string& op = view.node().op;
  require_type(view, 0, op == "reduce_max" || op == "reduce_min" ? Accepts::any : Accepts::numbers);
  return {{view.dtype(0), reduced_shape(view)}};
}

Names lower_empty_reduction(const NodeView& view, Builder& /*builder*/) {
  return reduced_axes(view).empty() ? Names{view.name(0)} : Names{};
}

// `value` reduced by `op` with the node's own axes and attributes.
std::string reduce_alike(const NodeView& view, Builder& builder, std::string_view op,
                         const std::string& value) {
  require_type(view, 0, Accepts::numbers);
  Names inputs = view.node().inputs;
  inputs[0] = value;
  return builder.add(op, inputs, view.node().attrs);
}

Names lower_reduce_l1(const NodeView& view, Builder& builder) {
  return {reduce_alike(view, builder, "reduce_sum", builder.add("abs", {view.name(0)}))};
}

Names lower_reduce_l2(const NodeView& view, Builder& builder) {
  const auto sum = [&](const std::string& value) { return reduce_alike(view, builder, "reduce_sum", value); };
  return {builder.cast(p_norm(builder, widened(view, 0, builder), 2, sum), view.dtype(0))};
}

Names lower_reduce_sum_square(const NodeView& view, Builder& builder) {
  builder.keep_fp32();
  const std::string x = is_float(view.dtype(0)) ? widened(view, 0, builder) : view.name(0);
  return {builder.cast(reduce_alike(view, builder, "reduce_sum", builder.add("mul", {x, x})), view.dtype(0))};
}

Names lower_reduce_log_sum(const NodeView& view, Builder& builder) {
  builder.keep_fp32();
  const std::string sum = reduce_alike(view, builder, "reduce_sum", widened(view, 0, builder));
  return {builder.cast(builder.add("log", {sum}), view.dtype(0))};
}

// log(sum(exp(x - m))) + m, where m is the maximum, or 0 if that is infinite: inf - inf would be NaN.
Names lower_reduce_log_sum_exp(const NodeView& view, Builder& builder) {
  builder.keep_fp32();
  const std::string x = widened(view, 0, builder);
  const std::string most = reduce_alike(view, builder, "reduce_max", x);
  const std::string shift =
      builder.add("where", {builder.add("is_inf", {most}), builder.scalar_like(x, 0), most});
  Shape kept = view.shape(0);
  for (const size_t axis : reduced_axes(view)) kept[axis] = 1;
  const std::string terms = builder.add("exp", {builder.add("sub", {x, builder.reshape(shift, kept)})});
  const std::string log_sum = builder.add("log", {reduce_alike(view, builder, "reduce_sum", terms)});
  return {builder.cast(builder.add("add", {log_sum, shift}), view.dtype(0))};
}

Schema reduce_op(std::string_view name, Names (*lower)(const NodeView&, Builder&), Traits traits = 0) {
  Schema schema{.name = name,
                .traits = trait::kReduces | traits,
                .kind = OpKind::composite,
                .max_inputs = 2,
                .attrs = {{"keepdims"}, {"noop_with_empty_axes"}},
                .static_inputs = {1},
                .lower = lower};
  if (!lower) {
    schema.kind = OpKind::anchor;
    schema.infer = infer_reduce;
    schema.lower = lower_empty_reduction;
  }
  return schema;
}

Types infer_arg_extreme(const NodeView& view) {
  require_type(view, 0, Accepts::numbers);
  const size_t axis = reduced_axes(view)[0];
  if (view.shape(0)[axis] == 0) invalid("axis {} has no element to pick: {}", axis, state_input(view, 0));
  return {{DType::int64, reduced_shape(view)}};
}

Types infer_along_axis(const NodeView& view) {
  require_type(view, 0, view.node().op.starts_with("cum_") ? Accepts::numbers : Accepts::floats);
  reduced_axes(view);
  return {view.type(0)};
}

Schema scan_op(std::string_view name) {
  return {.name = name,
          .traits = trait::kScans | trait::kGrows,
          .min_inputs = 2,
          .max_inputs = 2,
          .attrs = {{"exclusive"}, {"reverse"}},
          .static_inputs = {1},
          .infer = infer_along_axis};
}

Types infer_top_k(const NodeView& view) {
  require_type(view, 0, Accepts::numbers);
  const size_t axis = reduced_axes(view)[0];
  const int64_t k = static_int(view, 1);
  Shape shape = view.shape(0);
  if (k < 0 || k > shape[axis]) invalid("it picks {} along axis {}, but {}", k, axis, state_input(view, 0));
  shape[axis] = k;
  return {{DType::int64, shape}};
}

Names lower_top_k(const NodeView& view, Builder& builder) {
  const auto axis = static_cast<int64_t>(reduced_axes(view)[0]);
  const std::string indices = builder.add("arg_top_k", view.node().inputs,
                                          {{"axis", axis}, {"largest", view.node().int_attr("largest", 1)}});
  return {builder.add("gather_elements", {view.name(0), indices}, {{"axis", axis}}), indices};
}

}  // namespace

std::vector<Schema> reduction_ops() {
  const std::vector<AttrSchema> arg_attrs{{"axis"}, {"keepdims"}, {"select_last_index"}};
  return {
      {.name = "arg_max", .traits = trait::kFindsIndex, .attrs = arg_attrs, .infer = infer_arg_extreme},
      {.name = "arg_min", .traits = trait::kFindsIndex, .attrs = arg_attrs, .infer = infer_arg_extreme},
      {.name = "arg_top_k",
       .min_inputs = 2,
       .max_inputs = 2,
       .attrs = {{"axis"}, {"largest"}},
       .static_inputs = {1},
       .infer = infer_top_k},
      scan_op("cum_prod"),
      scan_op("cum_sum"),
      scan_op("log_cum_sum_exp"),
      {.name = "log_softmax", .attrs = {{"axis"}}, .infer = infer_along_axis},
      reduce_op("reduce_l1", lower_reduce_l1),
      reduce_op("reduce_l2", lower_reduce_l2),
      reduce_op("reduce_log_sum", lower_reduce_log_sum),
      reduce_op("reduce_log_sum_exp", lower_reduce_log_sum_exp),
      reduce_op("reduce_max", nullptr, trait::kStaysBetween),
      reduce_op("reduce_mean", nullptr, trait::kStaysBetween),
      reduce_op("reduce_min", nullptr, trait::kStaysBetween),
      reduce_op("reduce_prod", nullptr, trait::kGrows),
      reduce_op("reduce_sum", nullptr, trait::kGrows),
      reduce_op("reduce_sum_square", lower_reduce_sum_square),
      {.name = "softmax", .traits = trait::kCompresses, .attrs = {{"axis"}}, .infer = infer_along_axis},
      {.name = "top_k",
       .kind = OpKind::composite,
       .min_inputs = 2,
       .max_inputs = 2,
       .max_outputs = 2,
       .attrs = {{"axis"}, {"largest"}, {"sorted"}},
       .static_inputs = {1},
       .lower = lower_top_k},
  };
}

}  // namespace vkfuse
