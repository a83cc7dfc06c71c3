#include <algorithm>

#include "graph/ops/support.hpp"

namespace vkfuse {
namespace {

// Far above any real model, and low enough that no arithmetic on a window overflows.
constexpr int64_t kLargestExtent = int64_t{1} << 24;

Ints checked_list(std::string_view what, Ints values, size_t count, int64_t least) {
  if (values.size() != count) invalid("{} {} must have {} entries", what, to_string(values), count);
  for (const int64_t value : values) {
    if (value < least || value > kLargestExtent) {
      invalid("{} {} must be from {} to {}", what, to_string(values), least, kLargestExtent);
    }
  }
  return values;
}

// An attribute whose entries default to the least that they may be.
Ints list_attr(const Node& node, std::string_view key, size_t count, int64_t least) {
  return checked_list(key, node.ints_attr(key, Ints(count, least)), count, least);
}

Ints kernel_of(const NodeView& view, size_t axes) {
  const Node& node = view.node();
  if (!has_trait(node, trait::kConvolves)) {
    if (!node.has_attr("kernel_shape")) invalid("attribute 'kernel_shape' is required");
    return list_attr(node, "kernel_shape", axes, 1);
  }
  require_rank(view, 1, axes + 2, axes + 2);
  Ints kernel = checked_list("the kernel", part(view.shape(1), 2), axes, 1);
  if (const Ints given = node.ints_attr("kernel_shape", kernel); given != kernel) {
    invalid("kernel_shape is {}, but {}", to_string(given), state_input(view, 1));
  }
  return kernel;
}

// Everything but the output, with the pads as written.
Window read_window(const NodeView& view) {
  const Node& node = view.node();
  const bool is_conv2d = node.op == "conv2d";
  require_rank(view, 0, is_conv2d ? 4 : 3, is_conv2d ? 4 : 5);
  const size_t axes = view.rank(0) - 2;
  Window window;
  window.input = part(view.shape(0), 2);
  window.kernel = kernel_of(view, axes);
  window.stride = list_attr(node, is_conv2d ? "stride" : "strides", axes, 1);
  window.dilation = list_attr(node, is_conv2d ? "dilation" : "dilations", axes, 1);
  const std::string_view pads_key = is_conv2d ? "padding" : "pads";
  const bool symmetric = is_conv2d && node.ints_attr(pads_key).size() == axes;
  const Ints pads = list_attr(node, pads_key, symmetric ? axes : 2 * axes, 0);
  window.pad_begin = part(pads, 0, axes);
  window.pad_end = part(pads, pads.size() - axes);
  const std::string_view groups_key = is_conv2d ? "groups" : "group";
  if (node.has_attr(groups_key)) window.groups = positive_attr(node, groups_key);
  return window;
}

int64_t extent(const Window& window, size_t axis) {
  return (window.kernel[axis] - 1) * window.dilation[axis] + 1;
}

// The odd one goes at the end for SAME_UPPER, and at the start otherwise.
void split_padding(Window& window, size_t axis, int64_t total, std::string_view auto_pad) {
  total = std::max<int64_t>(total, 0);
  window.pad_begin[axis] = auto_pad == "SAME_UPPER" ? total / 2 : total - total / 2;
  window.pad_end[axis] = total - window.pad_begin[axis];
}

int64_t forward_size(const NodeView& view, Window& window, size_t axis, std::string_view auto_pad) {
  const int64_t input = window.input[axis];
  const int64_t stride = window.stride[axis];
  if (auto_pad.starts_with("SAME")) {
    const int64_t output = ceil_div(input, stride);
    split_padding(window, axis, (output - 1) * stride + extent(window, axis) - input, auto_pad);
    return output;
  }
  const bool round_up = auto_pad != "VALID" && view.node().int_attr("ceil_mode", 0) != 0;
  const int64_t padded = input + window.pad_begin[axis] + window.pad_end[axis];
  const int64_t room = padded - extent(window, axis) + (round_up ? stride - 1 : 0);
  if (room < 0) {
    invalid("the window spans {} along axis {}, which has {} with its padding: {}", extent(window, axis),
            axis + 2, padded, state_input(view, 0));
  }
  const int64_t last = room / stride;
  // Rounding up adds no window that starts in the end padding.
  return round_up && last * stride >= input + window.pad_begin[axis] ? last : last + 1;
}

int64_t transposed_size(const NodeView& view, Window& window, size_t axis, std::string_view auto_pad) {
  const Node& node = view.node();
  const size_t axes = window.input.size();
  const int64_t full = (window.input[axis] - 1) * window.stride[axis] + extent(window, axis) +
                       list_attr(node, "output_padding", axes, 0)[axis];
  int64_t output = full - window.pad_begin[axis] - window.pad_end[axis];
  if (Ints given = node.ints_attr("output_shape"); !given.empty()) {
    if (given.size() == axes + 2) given = part(given, 2);
    output = checked_list("output_shape", given, axes, 1)[axis];
    split_padding(window, axis, full - output, auto_pad);
  } else if (auto_pad.starts_with("SAME")) {
    output = window.input[axis] * window.stride[axis];
    split_padding(window, axis, full - output, auto_pad);
  }
  if (output < 1) invalid("the pads leave nothing of axis {}: {}", axis + 2, state_input(view, 0));
  return output;
}

}  // namespace

Window window_of(const NodeView& view) {
  Window window = read_window(view);
  const std::string auto_pad = view.node().string_attr("auto_pad", "NOTSET");
  const auto size_along = view.node().op == "conv_transpose" ? transposed_size : forward_size;
  for (size_t axis = 0; axis < window.input.size(); ++axis) {
    if (auto_pad == "VALID") split_padding(window, axis, 0, auto_pad);
    window.output.push_back(size_along(view, window, axis, auto_pad));
  }
  return window;
}

}  // namespace vkfuse
