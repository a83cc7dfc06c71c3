// Moves a constant pad into the padding of the convolution or pool that reads it, where that is exact.

#include <algorithm>

#include "graph/geometry.hpp"
#include "passes/algebra.hpp"
#include "passes/constants.hpp"
#include "passes/passes.hpp"

namespace vkfuse::passes {
namespace {

constexpr size_t kFirstSpatialAxis = 2;

bool pads_only_space(const Padding& padding) {
  for (size_t axis = 0; axis < padding.begin.size(); ++axis) {
    const auto [least, most] = std::minmax(padding.begin[axis], padding.end[axis]);
    if (least < 0 || (axis < kFirstSpatialAxis && most > 0)) return false;
  }
  return true;
}

// A pool skips its own padding, which differs from a pad in all but these cases.
std::string_view pool_obstacle(const Editor& editor, const Node& pool, const Node& pad, double fill,
                               const Ints& pads) {
  const Window window = window_of(editor.view(pool));
  if (pool.int_attr("ceil_mode", 0) != 0 || pool.has_output(1))
    return "ceil_mode or the indices would change";
  for (size_t i = 0; i < pads.size(); ++i) {
    const size_t axis = i % window.kernel.size();
    if (pads[i] >= window.kernel[axis] || window.dilation[axis] != 1)
      return "a window could hold only padding";
  }
  if (pool.op == "max_pool") {
    const Node* clamp = editor.producer(pad.inputs[0], "clamp");
    return fill <= (clamp ? bounds_of(*clamp) : Bounds{}).low ? "" : "its fill value could be the maximum";
  }
  const Ints none(window.kernel.size(), 0);
  if (pool.int_attr("count_include_pad", 0) == 0 && (window.pad_begin != none || window.pad_end != none)) {
    return "it counts in the mean, and the pool's own padding does not";
  }
  return "";
}

void fold_pad(Editor& editor, const Node& node) {
  const bool is_pool = node.op == "max_pool" || node.op == "average_pool";
  if (!is_pool && node.op != "conv2d" && node.op != "conv") return;
  const Node* pad = editor.producer(node.inputs[0], "pad");
  if (!pad || editor.type(pad->inputs[0]).count() == 0) return;
  const auto refuse = [&](std::string_view why) {
    editor.refuse(*pad, "not folded into " + describe(node) + ": " + std::string(why));
  };
  const Padding padding = padding_of(editor.view(*pad));
  const std::optional<double> fill = pad->has_input(2) ? scalar_of(editor, pad->inputs[2]) : 0.0;
  if (padding.mode != PadMode::constant || !fill || (*fill != 0 && node.op != "max_pool")) {
    return refuse("it does not fill with zeros");
  }
  if (!pads_only_space(padding)) return refuse("it crops, or pads the batch or the channels");

  const Window window = window_of(editor.view(node));
  const size_t axes = window.kernel.size();
  Ints pads(2 * axes);
  for (size_t i = 0; i < axes; ++i) {
    pads[i] = window.pad_begin[i] + padding.begin[kFirstSpatialAxis + i];
    pads[axes + i] = window.pad_end[i] + padding.end[kFirstSpatialAxis + i];
  }
  if (const std::string_view why = is_pool ? pool_obstacle(editor, node, *pad, *fill, pads) : "";
      !why.empty()) {
    return refuse(why);
  }
  Names inputs = node.inputs;
  inputs[0] = pad->inputs[0];
  Attrs attrs = node.attrs;
  attrs.erase("auto_pad");
  attrs[node.op == "conv2d" ? "padding" : "pads"] = pads;
  if (node.op == "average_pool") attrs["count_include_pad"] = int64_t{1};
  editor.replace(node, editor.build().add(node.op, inputs, attrs), "took in " + describe(*pad));
}

}  // namespace

void fold_pads(Editor& editor) { editor.sweep(fold_pad); }

}  // namespace vkfuse::passes
