#include "graph/ops/support.hpp"
#include "graph/resampling.hpp"

// Ops that read between the elements of their input.
namespace vkfuse {
namespace {

Types infer_resize(const NodeView& view) {
  Shape shape;
  for (const Resampling& axis : resampling_of(view)) shape.push_back(axis.output);
  return {{view.dtype(0), shape}};
}

// For each axis along which tf_crop_and_resize leaves the input, a mask of the outputs that stay inside.
std::vector<Tensor> inside_masks(const NodeView& view) {
  constexpr double kRoundingSlack = 1e-6;
  const std::string transform = choice_of(view.node(), "coordinate_transformation_mode");
  if (transform != "tf_crop_and_resize" || view.node().int_attr("extrapolate", 1) == 0) return {};
  const std::vector<Resampling> axes = resampling_of(view);
  std::vector<Tensor> masks;
  for (size_t i = 0; i < axes.size(); ++i) {
    if (!axes[i].changes()) continue;
    Tensor mask({DType::boolean, joined({axes[i].output}, Shape(axes.size() - 1 - i, 1))});
    bool all_inside = true;
    for (int64_t at = 0; at < axes[i].output; ++at) {
      const double x = axes[i].coordinate(transform, at);
      const bool inside = x > -kRoundingSlack && x < static_cast<double>(axes[i].input - 1) + kRoundingSlack;
      mask.set_int(at, inside ? 1 : 0);
      all_inside = all_inside && inside;
    }
    if (!all_inside) masks.push_back(mask);
  }
  return masks;
}

// The node computed in floating point, then rounded to the integers of its input, and saturated.
std::string through_floats(const NodeView& view, Builder& builder) {
  require_type(view, 0, Accepts::numbers);
  const DType dtype = view.dtype(0);
  const bool is_short = size_of(dtype) <= 2;
  Names inputs = view.node().inputs;
  inputs[0] = builder.cast(inputs[0], is_short ? DType::float32 : DType::float64);
  std::string result = builder.add("round", {builder.add(view.node().op, inputs, view.node().attrs)});
  result = builder.add("clamp", {result}, {{"min", lowest_of(dtype)}, {"max", highest_of(dtype)}});
  return builder.cast(result, dtype);
}

Names lower_resize(const NodeView& view, Builder& builder) {
  const Node& node = view.node();
  if (!is_float(view.dtype(0)) && choice_of(node, "mode") != "nearest")
    return {through_floats(view, builder)};
  const std::vector<Tensor> masks = inside_masks(view);
  if (masks.empty()) return {};
  Attrs attrs = node.attrs;
  attrs["extrapolate"] = int64_t{0};
  std::string result = builder.add("resize", node.inputs, attrs);
  const std::string outside = builder.scalar_like(result, node.float_attr("extrapolation_value", 0));
  for (const Tensor& mask : masks) result = builder.add("where", {builder.constant(mask), result, outside});
  return {result};
}

Types infer_grid_sample(const NodeView& view) {
  require_type(view, 1, Accepts::floats);
  require_rank(view, 0, 3);
  const Shape& x = view.shape(0);
  require_rank(view, 1, x.size(), x.size());
  const Shape points = part(view.shape(1), 1, x.size() - 1);
  require_shape(view, 1, joined(joined({x[0]}, points), {std::ssize(points)}));
  if (element_count(part(x, 2)) == 0) invalid("{}, so it has nothing to sample", state_input(view, 0));
  return {{view.dtype(0), joined({x[0], x[1]}, points)}};
}

Names lower_grid_sample(const NodeView& view, Builder& builder) {
  return is_float(view.dtype(0)) ? Names{} : Names{through_floats(view, builder)};
}

}  // namespace

std::vector<Schema> sampling_ops() {
  using enum AttrType;
  return {
      {.name = "grid_sample",
       .min_inputs = 2,
       .max_inputs = 2,
       .attrs = {{"align_corners"},
                 {"mode", string, 0, {"linear", "nearest", "cubic"}},
                 {"padding_mode", string, 0, {"zeros", "border", "reflection"}}},
       .infer = infer_grid_sample,
       .lower = lower_grid_sample},
      {.name = "resize",
       .traits = trait::kResamples,
       .kind = OpKind::view,
       .max_inputs = 4,
       .attrs = {{"antialias"},
                 {"axes", integers},
                 {"coordinate_transformation_mode",
                  string,
                  0,
                  {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric",
                   "tf_crop_and_resize", "tf_half_pixel_for_nn"}},
                 {"cubic_coeff_a", number},
                 {"exclude_outside"},
                 {"extrapolate"},  // not ONNX's: 0 repeats the edge where tf_crop_and_resize leaves the input
                 {"extrapolation_value", number},
                 {"keep_aspect_ratio_policy", string, 0, {"stretch", "not_larger", "not_smaller"}},
                 {"mode", string, 0, {"nearest", "linear", "cubic"}},
                 {"nearest_mode", string, 0, {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}}},
       .static_inputs = {1, 2, 3},
       .infer = infer_resize,
       .lower = lower_resize},
  };
}

}  // namespace vkfuse
