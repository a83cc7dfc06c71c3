// A depthwise convolution along one axis becomes one in two, for which there are better kernels.

#include "graph/geometry.hpp"
#include "passes/passes.hpp"

namespace vkfuse::passes {
namespace {

void lift(Editor& editor, const Node& node) {
  if (node.op != "conv" || editor.shape(node.inputs[0]).size() != 3) return;
  const Window window = window_of(editor.view(node));
  const Shape result = editor.shape(node.outputs[0]);
  if (window.groups == 1 || window.groups != result[1] || editor.shape(node.inputs[1])[1] != 1) return;
  Builder& build = editor.build();
  Names inputs = node.inputs;
  for (const size_t i : {0, 1}) {
    Shape column = editor.shape(inputs[i]);
    column.push_back(1);
    inputs[i] = build.reshape(inputs[i], column);
  }
  const std::string lifted = build.add("conv2d", inputs,
                                       {{"stride", Ints{window.stride[0], 1}},
                                        {"padding", Ints{window.pad_begin[0], 0, window.pad_end[0], 0}},
                                        {"dilation", Ints{window.dilation[0], 1}},
                                        {"groups", window.groups}});
  editor.replace(node, build.reshape(lifted, result), "became a conv2d");
}

}  // namespace

void lift_depthwise(Editor& editor) { editor.sweep(lift); }

}  // namespace vkfuse::passes
