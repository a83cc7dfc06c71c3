#include <algorithm>

#include "graph/ops/support.hpp"

// Convolutions and pools.
namespace vkfuse {
namespace {

Types convolved(const NodeView& view, const Window& window, int64_t inputs, int64_t outputs) {
  require_type(view, 0, Accepts::floats);
  require_same_type(view, 0);
  const Shape& x = view.shape(0);
  const Shape& weight = view.shape(1);
  if (x[1] != inputs) {
    invalid("weight {}{} needs {} input channels, but '{}' is {}", to_string(weight),
            window.groups == 1 ? "" : fmt::format(" in {} groups", window.groups), inputs, view.name(0),
            to_string(x));
  }
  if (weight[0] % window.groups != 0) {
    invalid("weight {} does not divide into {} groups", to_string(weight), window.groups);
  }
  if (view.node().has_input(2)) require_shape(view, 2, {outputs});
  return {{view.dtype(0), joined({x[0], outputs}, window.output)}};
}

Types infer_conv(const NodeView& view) {
  const Window window = window_of(view);
  return convolved(view, window, view.shape(1)[1] * window.groups, view.shape(1)[0]);
}

Types infer_conv_transpose(const NodeView& view) {
  const Window window = window_of(view);
  return convolved(view, window, view.shape(1)[0], view.shape(1)[1] * window.groups);
}

Names lower_conv(const NodeView& view, Builder& builder) {
  if (view.rank(0) != 4) return {};
  const Window window = window_of(view);
  const Ints padding =
      window.pad_begin == window.pad_end ? window.pad_begin : joined(window.pad_begin, window.pad_end);
  Attrs attrs;
  if (window.stride != Ints{1, 1}) attrs["stride"] = window.stride;
  if (padding != Ints{0, 0}) attrs["padding"] = padding;
  if (window.dilation != Ints{1, 1}) attrs["dilation"] = window.dilation;
  if (window.groups != 1) attrs["groups"] = window.groups;
  return {builder.add("conv2d", view.node().inputs, std::move(attrs))};
}

Types infer_pool(const NodeView& view) {
  require_type(view, 0, Accepts::floats);
  return {{view.dtype(0), joined(part(view.shape(0), 0, 2), window_of(view).output)}};
}

Names lower_max_pool(const NodeView& view, Builder& builder) {
  const Node& node = view.node();
  const DType dtype = view.dtype(0);
  const bool of_bytes = dtype == DType::int8 || dtype == DType::uint8;
  if (!of_bytes && !node.has_output(1)) return {};
  std::string most = builder.add(
      "max_pool", {of_bytes ? builder.cast(view.name(0), DType::float32) : view.name(0)}, node.attrs);
  if (of_bytes) most = builder.cast(builder.add("clamp", {most}, {{"min", lowest_of(dtype)}}), dtype);
  return {most, node.has_output(1) ? places_of_maxima(view, builder) : ""};
}

// A mean over whole windows, padded to where the last one ends, times their size.
std::string window_sum(Builder& builder, const std::string& value, const Window& window) {
  Ints pads = window.pad_begin;
  for (size_t axis = 0; axis < window.input.size(); ++axis) {
    const int64_t end = (window.output[axis] - 1) * window.stride[axis] +
                        (window.kernel[axis] - 1) * window.dilation[axis] + 1 - window.pad_begin[axis];
    pads.push_back(std::max<int64_t>(end - window.input[axis], 0));
  }
  const std::string mean = builder.add("average_pool", {value},
                                       {{"kernel_shape", window.kernel},
                                        {"strides", window.stride},
                                        {"dilations", window.dilation},
                                        {"pads", pads},
                                        {"count_include_pad", 1}});
  return with_scalar(builder, "mul", mean, static_cast<double>(element_count(window.kernel)));
}

Names lower_lp_pool(const NodeView& view, Builder& builder) {
  require_type(view, 0, Accepts::floats);
  const Window window = window_of(view);
  const auto sum = [&](const std::string& value) { return window_sum(builder, value, window); };
  return {builder.cast(p_norm(builder, widened(view, 0, builder), view.node().int_attr("p", 2), sum),
                       view.dtype(0))};
}

std::string spatial_axes(const NodeView& view, Builder& builder) {
  require_rank(view, 0, 3);
  return builder.list(count_up(2, view.rank(0)));
}

Names lower_global_average_pool(const NodeView& view, Builder& builder) {
  return {builder.add("reduce_mean", {view.name(0), spatial_axes(view, builder)})};
}

Names lower_global_max_pool(const NodeView& view, Builder& builder) {
  return {builder.add("reduce_max", {view.name(0), spatial_axes(view, builder)})};
}

Names lower_global_lp_pool(const NodeView& view, Builder& builder) {
  const auto sum = [&](const std::string& value) {
    return builder.add("reduce_sum", {value, spatial_axes(view, builder)});
  };
  return {builder.cast(p_norm(builder, widened(view, 0, builder), view.node().int_attr("p", 2), sum),
                       view.dtype(0))};
}

std::vector<AttrSchema> window_attrs(std::vector<AttrSchema> attrs) {
  attrs.push_back({"auto_pad", AttrType::string, 0, {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"}});
  for (const char* name : {"dilations", "kernel_shape", "pads", "strides"})
    attrs.push_back({name, AttrType::integers});
  return attrs;
}

}  // namespace

std::vector<Schema> window_ops() {
  using enum AttrType;
  using enum OpKind;
  return {
      {.name = "average_pool",
       .traits = trait::kPools,
       .attrs = window_attrs({{"ceil_mode"}, {"count_include_pad"}}),
       .infer = infer_pool},
      {.name = "conv",
       .traits = trait::kConvolves | trait::kMultiplies,
       .min_inputs = 2,
       .max_inputs = 3,
       .attrs = window_attrs({{"group"}}),
       .infer = infer_conv,
       .lower = lower_conv},
      {.name = "conv2d",
       .traits = trait::kConvolves | trait::kMultiplies,
       .min_inputs = 2,
       .max_inputs = 3,
       .attrs = {{"stride", integers}, {"padding", integers}, {"dilation", integers}, {"groups"}},
       .infer = infer_conv},
      {.name = "conv_transpose",
       .traits = trait::kConvolves | trait::kMultiplies,
       .min_inputs = 2,
       .max_inputs = 3,
       .attrs = window_attrs({{"group"}, {"output_padding", integers}, {"output_shape", integers}}),
       .infer = infer_conv_transpose},
      {.name = "global_average_pool", .kind = composite, .lower = lower_global_average_pool},
      {.name = "global_lp_pool", .kind = composite, .attrs = {{"p"}}, .lower = lower_global_lp_pool},
      {.name = "global_max_pool", .kind = composite, .lower = lower_global_max_pool},
      {.name = "lp_pool",
       .kind = composite,
       .attrs = window_attrs({{"ceil_mode"}, {"p"}}),
       .lower = lower_lp_pool},
      {.name = "max_pool",
       .traits = trait::kPools | trait::kStaysBetween,
       .max_outputs = 2,
       .attrs = window_attrs({{"ceil_mode"}, {"storage_order"}}),
       .infer = infer_pool,
       .lower = lower_max_pool},
  };
}

}  // namespace vkfuse
