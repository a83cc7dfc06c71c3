#include "graph/ops/support.hpp"

namespace vkfuse {
namespace {

double epsilon_of(const NodeView& view) { return view.node().float_attr("epsilon", kDefaultEpsilon); }

// Of layer_normalization and rms_normalization, whose other inputs are a scale and a bias.
void check_row_norm(const NodeView& view) {
  reduced_axes(view);
  for (size_t i = 0; i < view.node().inputs.size(); ++i) {
    if (!view.node().has_input(i)) continue;
    require_type(view, i, Accepts::floats);
    require_broadcast_to(view, i, view.shape(0));
  }
}

Types infer_row_norm(const NodeView& view) {
  check_row_norm(view);
  require_same_type(view, 0);
  return {view.type(0)};
}

struct Moments {
  std::string mean;
  std::string centred;
  std::string variance;
};

Moments moments_of(const NodeView& view, Builder& builder, const Ints& axes) {
  require_type(view, 0, Accepts::floats);
  builder.keep_fp32();
  const std::string x = widened(view, 0, builder);
  const std::string list = builder.list(axes);
  const std::string mean = builder.add("reduce_mean", {x, list});
  const std::string centred = builder.add("sub", {x, mean});
  return {mean, centred, builder.add("reduce_mean", {builder.add("mul", {centred, centred}), list})};
}

Names lower_layer_normalization(const NodeView& view, Builder& builder) {
  const Node& node = view.node();
  if (!node.has_output(1) && !node.has_output(2)) return {};
  const std::string result = builder.add(node.op, node.inputs, node.attrs);
  const Moments moments = moments_of(view, builder, count_up(reduced_axes(view)[0], view.rank(0)));
  const std::string deviation =
      builder.add("sqrt", {with_scalar(builder, "add", moments.variance, epsilon_of(view))});
  return {result, builder.cast(moments.mean, DType::float32),
          builder.cast(builder.add("reciprocal", {deviation}), DType::float32)};
}

// The result has the type of the scale, which need not be that of the input.
Names lower_rms_normalization(const NodeView& view, Builder& builder) {
  if (!view.node().has_input(1) || view.dtype(1) == view.dtype(0)) return {};
  check_row_norm(view);
  const std::string normal = builder.add(view.node().op, {view.name(0)}, view.node().attrs);
  return {builder.add("mul", {builder.cast(normal, view.dtype(1)), view.name(1)})};
}

// A list of `count` numbers, in the working type and shaped to broadcast along axis 1 of a tensor of `rank`.
std::string per_channel(const NodeView& view, Builder& builder, size_t input, int64_t count, size_t rank) {
  require_type(view, input, Accepts::floats);
  require_shape(view, input, {count});
  const Shape column = joined({count}, Shape(rank > 2 ? rank - 2 : 0, 1));
  return builder.reshape(builder.cast(view.name(input), working_type(view.dtype(0))), column);
}

void refuse_training_batch_norm(const NodeView& view) {
  const Node& node = view.node();
  if (node.int_attr("training_mode", 0) != 0 || node.has_output(1) || node.has_output(2)) {
    unsupported("training mode is not supported; export the model in eval mode");
  }
}

// x * factor + (bias - mean * factor), where factor = scale / sqrt(variance + epsilon).
Names lower_batch_normalization(const NodeView& view, Builder& builder) {
  require_type(view, 0, Accepts::floats);
  require_rank(view, 0, 1);
  const int64_t channels = view.rank(0) > 1 ? view.shape(0)[1] : 1;
  const auto parameter = [&](size_t input) {
    return per_channel(view, builder, input, channels, view.rank(0));
  };
  const std::string deviation =
      builder.add("sqrt", {with_scalar(builder, "add", parameter(4), epsilon_of(view))});
  const std::string factor = builder.add("div", {parameter(1), deviation});
  const std::string shift = builder.add("sub", {parameter(2), builder.add("mul", {parameter(3), factor})});
  const std::string result =
      builder.add("add", {builder.add("mul", {widened(view, 0, builder), factor}), shift});
  return {builder.cast(result, view.dtype(0))};
}

// Normalizes `grouped` from axis 2 on, then applies the node's scale and bias along axis 1 of `affine`.
std::string normalize_groups(const NodeView& view, Builder& builder, const Shape& grouped,
                             const Shape& affine) {
  require_type(view, 0, Accepts::floats);
  const std::string normal = builder.add("layer_normalization", {builder.reshape(view.name(0), grouped)},
                                         {{"axis", 2}, {"epsilon", epsilon_of(view)}});
  std::string result = builder.cast(builder.reshape(normal, affine), working_type(view.dtype(0)));
  result = builder.add("mul", {result, per_channel(view, builder, 1, affine[1], affine.size())});
  result = builder.add("add", {result, per_channel(view, builder, 2, affine[1], affine.size())});
  return builder.reshape(builder.cast(result, view.dtype(0)), view.shape(0));
}

Names lower_instance_normalization(const NodeView& view, Builder& builder) {
  require_rank(view, 0, 3);
  return {normalize_groups(view, builder, view.shape(0), view.shape(0))};
}

Names lower_group_normalization(const NodeView& view, Builder& builder) {
  require_rank(view, 0, 2);
  const Shape& x = view.shape(0);
  const int64_t groups = positive_attr(view.node(), "num_groups");
  if (x[1] % groups != 0)
    invalid("{}, whose channels do not divide into {} groups", state_input(view, 0), groups);
  const Shape grouped{x[0], groups, element_count(part(x, 1)) / groups};
  // Opset 18 has a scale and a bias for each group, and later ones for each channel.
  const bool per_group = groups != x[1] && view.shape(1) == Shape{groups};
  return {normalize_groups(view, builder, grouped, per_group ? grouped : x)};
}

Names lower_mean_variance_normalization(const NodeView& view, Builder& builder) {
  constexpr double kGuard = 1e-9;  // as in ONNX's definition
  const Moments moments = moments_of(view, builder, view.node().ints_attr("axes", {0, 2, 3}));
  const std::string deviation = with_scalar(builder, "add", builder.add("sqrt", {moments.variance}), kGuard);
  return {builder.cast(builder.add("div", {moments.centred, deviation}), view.dtype(0))};
}

// A vector of zeros stays so.
Names lower_lp_normalization(const NodeView& view, Builder& builder) {
  require_type(view, 0, Accepts::floats);
  const std::string axis = builder.list({view.node().int_attr("axis", -1)});
  const auto sum = [&](const std::string& value) { return builder.add("reduce_sum", {value, axis}); };
  const std::string x = widened(view, 0, builder);
  const std::string norm = p_norm(builder, x, view.node().int_attr("p", 2), sum);
  const std::string divisor =
      builder.add("where", {with_scalar(builder, "equal", norm, 0), builder.scalar_like(x, 1), norm});
  return {builder.cast(builder.add("div", {x, divisor}), view.dtype(0))};
}

// x / (bias + alpha * m)^beta, where m is the mean square over a window of channels.
Names lower_lrn(const NodeView& view, Builder& builder) {
  require_type(view, 0, Accepts::floats);
  require_rank(view, 0, 2);
  const Node& node = view.node();
  const Shape& shape = view.shape(0);
  const int64_t size = positive_attr(node, "size");
  builder.keep_fp32();
  const std::string x = widened(view, 0, builder);
  const std::string squares =
      builder.reshape(builder.add("mul", {x, x}), {shape[0], 1, shape[1], element_count(part(shape, 2))});
  const std::string mean = builder.add("average_pool", {squares},
                                       {{"kernel_shape", Ints{size, 1}},
                                        {"pads", Ints{(size - 1) / 2, 0, size / 2, 0}},
                                        {"count_include_pad", 1}});
  std::string divisor =
      with_scalar(builder, "mul", builder.reshape(mean, shape), node.float_attr("alpha", 1e-4));
  divisor = with_scalar(builder, "add", divisor, node.float_attr("bias", 1));
  divisor = with_scalar(builder, "pow", divisor, node.float_attr("beta", 0.75));
  return {builder.cast(builder.add("div", {x, divisor}), view.dtype(0))};
}

}  // namespace

std::vector<Schema> norm_ops() {
  using enum AttrType;
  using enum OpKind;
  // Statistics are always at least float32, whatever stash_type says.
  const std::vector<AttrSchema> row_attrs{{"axis"}, {"epsilon", number}, {"stash_type"}};
  return {
      {.name = "batch_normalization",
       .kind = composite,
       .min_inputs = 5,
       .max_inputs = 5,
       .max_outputs = 3,
       .attrs = {{"epsilon", number}, {"momentum", number}, {"training_mode"}},
       .lower = lower_batch_normalization,
       .refuse = refuse_training_batch_norm},
      {.name = "group_normalization",
       .kind = composite,
       .min_inputs = 3,
       .max_inputs = 3,
       .attrs = {{"epsilon", number}, {"num_groups"}, {"stash_type"}},
       .lower = lower_group_normalization},
      {.name = "instance_normalization",
       .kind = composite,
       .min_inputs = 3,
       .max_inputs = 3,
       .attrs = {{"epsilon", number}},
       .lower = lower_instance_normalization},
      {.name = "layer_normalization",
       .traits = trait::kNormalizesTail | trait::kCompresses,
       .max_inputs = 3,
       .max_outputs = 3,
       .attrs = row_attrs,
       .infer = infer_row_norm,
       .lower = lower_layer_normalization},
      {.name = "lp_normalization",
       .kind = composite,
       .attrs = {{"axis"}, {"p"}},
       .lower = lower_lp_normalization},
      {.name = "lrn",
       .kind = composite,
       .attrs = {{"alpha", number}, {"beta", number}, {"bias", number}, {"size"}},
       .lower = lower_lrn},
      {.name = "mean_variance_normalization",
       .kind = composite,
       .attrs = {{"axes", integers}},
       .lower = lower_mean_variance_normalization},
      {.name = "rms_normalization",
       .traits = trait::kNormalizesTail | trait::kCompresses,
       .max_inputs = 2,
       .attrs = row_attrs,
       .infer = infer_row_norm,
       .lower = lower_rms_normalization},
  };
}

}  // namespace vkfuse
