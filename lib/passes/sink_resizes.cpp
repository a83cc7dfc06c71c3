// pointwise(enlarge(x)) = enlarge(pointwise(x)), which has fewer pixels to convolve. The bias may move too,
// since the weights of each resized pixel add up to 1.

#include <algorithm>
#include <cmath>

#include "graph/geometry.hpp"
#include "passes/constants.hpp"
#include "passes/passes.hpp"

namespace vkfuse::passes {
namespace {

bool is_pointwise(const Window& window) {
  return window.kernel == Ints{1, 1} && window.stride == Ints{1, 1} && window.output == window.input;
}

// The resize's own inputs, for another number of channels.
Names resize_inputs(Editor& editor, const Node& resize, const std::string& x) {
  constexpr size_t kSizes = 3;
  Names inputs = resize.inputs;
  inputs[0] = x;
  if (!resize.has_input(kSizes)) return inputs;
  Ints sizes = editor.constant(inputs[kSizes])->to_ints();
  const Ints axes = resize.ints_attr("axes", {0, 1, 2, 3});
  for (size_t i = 0; i < axes.size(); ++i) {
    if (normalize_axis(axes[i], 4) == 1) sizes[i] = editor.shape(x)[1];
  }
  inputs[kSizes] = editor.build(resize).list(sizes);
  return inputs;
}

void sink_resize(Editor& editor, const Node& node) {
  const Node* resize = node.op == "conv2d" ? editor.producer(node.inputs[0], "resize") : nullptr;
  if (!resize || editor.is_shared(node.inputs[0]) || !is_pointwise(window_of(editor.view(node)))) return;
  const TensorType& small = editor.type(resize->inputs[0]);
  const bool saves = small.count() > 0 && 2 * small.count() <= editor.type(node.inputs[0]).count() &&
                     editor.shape(node.outputs[0])[1] <= small.shape[1];
  if (!saves || choice_of(*resize, "keep_aspect_ratio_policy") != "stretch") return;
  const std::vector<ResizeAxis> axes = resize_of(editor.view(*resize));
  if (axes[0].taps != 0 || axes[1].taps != 0) return;
  // An infinite weight would meet each pixel's own sign, and no longer that of their blend.
  const auto is_finite = [&](const std::string& value) {
    return value.empty() ||
           (editor.constant(value) && std::isfinite(largest_magnitude(*editor.constant(value))));
  };
  if (!std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_finite)) return;
  Names inputs = node.inputs;
  inputs[0] = resize->inputs[0];
  inputs = resize_inputs(editor, *resize, editor.build().add(node.op, inputs, node.attrs));
  editor.replace(node, editor.build(*resize).add("resize", inputs, resize->attrs),
                 "moved in front of " + describe(*resize));
}

}  // namespace

void sink_resizes(Editor& editor) { editor.sweep(sink_resize); }

}  // namespace vkfuse::passes
