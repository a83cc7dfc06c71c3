// The rules of convolutions, pools and resizes.

#include <cmath>

#include "base/text.hpp"
#include "graph/builder.hpp"
#include "graph/geometry.hpp"
#include "graph/resampling.hpp"
#include "sizes/tracer.hpp"

namespace vkfuse::sizes {
namespace {

struct WindowAxis {
  Size output;
  bool reaches_spare = false;
};

WindowAxis forward_axis(Tracer& tracer, const Node& node, const Window& window, size_t axis,
                        const Size& input) {
  const int64_t stride = window.stride[axis];
  const std::string auto_pad = node.string_attr("auto_pad", "NOTSET");
  // Its pads follow the remainder.
  if (auto_pad.starts_with("SAME"))
    tracer.require_equal(input - input / stride * stride, tracer.live(input) % stride);
  const bool rounds_up = auto_pad == "NOTSET" && node.int_attr("ceil_mode", 0) != 0 && stride > 1;
  const Size room = input + window.pad_begin[axis] + window.pad_end[axis] -
                    ((window.kernel[axis] - 1) * window.dilation[axis] + 1) + (rounds_up ? stride - 1 : 0);
  tracer.require_at_least(room, 0);
  tracer.require_at_least(input, 1);
  const Size last = room / stride;
  const bool drops_last = node.int_attr("ceil_mode", 0) != 0 && auto_pad == "NOTSET" &&
                          tracer.at_least(last * stride, input + window.pad_begin[axis]);
  const bool reaches_spare = window.pad_end[axis] > 0 || rounds_up;
  // An average would count spare elements that the live one leaves out.
  if (reaches_spare && node.op == "average_pool" && (rounds_up || node.int_attr("count_include_pad", 0) == 0))
    tracer.pin({input});
  if (reaches_spare && node.op == "max_pool" && !is_float(tracer.dtype(node.inputs[0]))) tracer.pin({input});
  return {drops_last ? last : last + 1, reaches_spare};
}

WindowAxis transposed_axis(Tracer& tracer, const Node& node, const Window& window, size_t axis,
                           const Size& input) {
  if (node.has_attr("output_shape")) tracer.pin({input});
  const int64_t extra = window.output[axis] - window.input[axis] * window.stride[axis];
  const Size output = input * window.stride[axis] + extra;
  tracer.require_at_least(output, 1);
  return {output, extra + window.pad_begin[axis] > 0};
}

bool trace_sliding(Tracer& tracer, Node node) {
  if (node.has_output(1) || !node.has_output(0)) return false;
  Sizes dims = tracer.dims(node.inputs[0]);
  for (size_t i = 1; i < node.inputs.size(); ++i) {
    if (node.has_input(i)) tracer.pin(tracer.dims(node.inputs[i]));
  }
  const Window window = window_of(tracer.view(node));
  if (has_trait(node, trait::kConvolves)) {
    tracer.pin({dims[1]});
    dims[1] = output_types(tracer.view(node))[0].shape[1];
  }
  std::vector<size_t> exposed;
  for (size_t axis = 0; axis < window.input.size(); ++axis) {
    Size& size = dims[2 + axis];
    const WindowAxis along = !size.varies() ? WindowAxis{window.output[axis]}
                                            : (node.op == "conv_transpose" ? transposed_axis : forward_axis)(
                                                  tracer, node, window, axis, size);
    if (along.reaches_spare) exposed.push_back(2 + axis);
    size = along.output;
  }
  const std::string given = node.inputs[0];
  node.inputs[0] = tracer.masked(given, exposed, node.op == "max_pool" ? -HUGE_VAL : 0);
  tracer.prefer(given, node.inputs[0]);
  tracer.emit(node, dims);
  return true;
}

constexpr size_t kResizeScales = 2;
constexpr size_t kResizeSizes = 3;

Size scaled_size(Tracer& tracer, const Size& input, const Resampling& axis) {
  int exponent = 0;
  if (input.varies() && axis.numerator == std::trunc(axis.numerator))
    return input * static_cast<int64_t>(axis.numerator);
  if (input.varies() && std::frexp(axis.numerator, &exponent) == 0.5 && exponent > -16)
    return input / (int64_t{1} << (1 - exponent));
  tracer.pin({input});
  return axis.output;
}

// Resizes one axis by gathers, whose places and weights the host finds for the live sizes.
std::string resized_axis(Tracer& tracer, const Node& node, const std::string& value, size_t axis,
                         const Size& output, std::optional<double> scale) {
  Sizes dims = tracer.dims(value);
  const Size input = std::exchange(dims[axis], output);
  Node alone{node.op, {"x", "", scale ? "given" : "", scale ? "" : "given"}, {"y"}, node.attrs};
  alone.attrs.erase("axes");
  const auto taps_at = [=](const Point& point) {
    const TensorType type{DType::float32, {input.at(point)}};
    const Tensor given =
        scale ? Tensor::from_doubles({DType::float32, {1}}, {*scale}) : Tensor::list({output.at(point)});
    return resize_of(NodeView(alone, {&type, nullptr, &given.type(), &given.type()},
                              {nullptr, nullptr, &given, &given}))[0];
  };
  const bool is_nearest = choice_of(node, "mode") == "nearest";
  const int64_t taps = is_nearest ? 1 : choice_of(node, "mode") == "cubic" ? 4 : 2;
  Sizes column(dims.size() - axis, 1);
  column[0] = output;
  std::string sum;
  for (int64_t tap = 0; tap < taps; ++tap) {
    const std::string key = fmt::format("{} {} {}", node.outputs[0], axis, tap);
    const std::string places =
        tracer.table(key, DType::int32, {output}, [=](const Point& point, Tensor& table) {
          const Ints index = taps_at(point).index;
          for (int64_t i = 0; i < std::ssize(index) / taps; ++i) table.set_int(i, index[i * taps + tap]);
        });
    std::string picked = tracer.add("gather", {value, places}, dims, {{"axis", static_cast<int64_t>(axis)}});
    if (is_nearest) return picked;
    const std::string weights =
        tracer.table(key, DType::float32, column, [=](const Point& point, Tensor& table) {
          const std::vector<double> weight = taps_at(point).weight;
          for (int64_t i = 0; i < std::ssize(weight) / taps; ++i) table.set_double(i, weight[i * taps + tap]);
        });
    const std::string term = tracer.add("mul", {picked, weights}, dims);
    sum = sum.empty() ? term : tracer.add("add", {sum, term}, dims);
  }
  return sum;
}

// Whether each element only repeats, whatever the sizes.
bool repeats(const Node& node, const ResizeAxis& taps, const Size& input, const Size& output) {
  if (input == output) return taps.taps == 0;
  const Size factor = output / input;
  if (taps.taps != 1 || factor.varies() || factor * input != output ||
      std::ssize(taps.index) <= factor.at({}) ||
      choice_of(node, "coordinate_transformation_mode") == "align_corners")
    return false;
  int64_t at = 0;
  return std::ranges::all_of(taps.index, [&](int64_t index) { return index == at++ / factor.at({}); });
}

bool trace_resize(Tracer& tracer, const Node& node) {
  if (choice_of(node, "keep_aspect_ratio_policy") != "stretch" || node.int_attr("antialias", 0) != 0 ||
      choice_of(node, "coordinate_transformation_mode") == "tf_crop_and_resize")
    return false;
  const Sizes from = tracer.dims(node.inputs[0]);
  const Node roomy = tracer.at_capacity(node);
  const std::vector<Resampling> axes = resampling_of(tracer.view(roomy));
  const std::vector<ResizeAxis> taps = resize_of(tracer.view(roomy));
  const Sizes sizes = tracer.listed(node, kResizeSizes);
  if (sizes.empty() && !tracer.constant(node.inputs[kResizeScales]))
    tracer.pin(tracer.listed(node, kResizeScales));
  const Ints named = node.ints_attr("axes");
  Sizes to = from;
  for (size_t i = 0; i < sizes.size(); ++i)
    to[named.empty() ? i : normalize_axis(named[i], to.size())] = sizes[i];
  bool stays = true;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    if (sizes.empty()) to[axis] = scaled_size(tracer, from[axis], axes[axis]);
    stays &= !any_varies({from[axis], to[axis]}) || repeats(node, taps[axis], from[axis], to[axis]);
  }
  if (stays) {
    tracer.emit(roomy, to);
    return true;
  }
  if (choice_of(node, "mode") != "nearest" && tracer.dtype(node.inputs[0]) != DType::float32) return false;
  std::string value = node.inputs[0];
  for (size_t axis = to.size(); axis-- > 0;) {
    if (sizes.empty() ? !axes[axis].changes() : tracer.is_zero(to[axis] - from[axis])) continue;
    tracer.require_at_least(from[axis], 1);
    tracer.require_at_least(to[axis], 1);
    value = resized_axis(tracer, node, value, axis, to[axis],
                         sizes.empty() ? std::optional(axes[axis].numerator) : std::nullopt);
  }
  tracer.finish(node, value);
  return true;
}

bool trace_blocks(Tracer& tracer, const Node& node) {
  const Sizes from = tracer.dims(node.inputs[0]);
  const int64_t channels = output_types(tracer.view(node))[0].shape[1];
  tracer.pin({from[1]});
  const int64_t block = node.int_attr("blocksize", 1);
  Sizes to{from[0], channels};
  for (const Size& size : {from[2], from[3]}) {
    to.push_back(node.op == "depth_to_space" ? size * block : size / block);
    if (node.op == "space_to_depth") tracer.require_equal(to.back() * block, size);
  }
  tracer.emit(node, to);
  return true;
}

}  // namespace

bool trace_window(Tracer& tracer, const Node& node) {
  if (node.op == "resize") return trace_resize(tracer, node);
  if (is_among(node.op, {"depth_to_space", "space_to_depth"})) return trace_blocks(tracer, node);
  return has_trait(node, trait::kConvolves | trait::kPools) && trace_sliding(tracer, node);
}

}  // namespace vkfuse::sizes
