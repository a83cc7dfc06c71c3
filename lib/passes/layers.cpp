#include "passes/layers.hpp"

#include "passes/constants.hpp"

namespace vkfuse::passes {
namespace {

std::optional<Layer> bare_layer(const Editor& editor, const Node& node) {
  const bool is_mat_mul = node.op == "mat_mul";
  if (!is_mat_mul && !has_trait(node, trait::kConvolves)) return std::nullopt;
  const Tensor* weights = editor.constant(node.inputs[1]);
  if (!weights || !is_float(weights->dtype()) || weights->count() == 0) return std::nullopt;
  Layer layer{.anchor = &node, .weights = *weights, .result = node.outputs[0]};
  if (is_mat_mul) {
    if (weights->shape().size() != 2) return std::nullopt;
    layer.channel_axis = editor.shape(layer.result).size() - 1;
  } else if (node.has_input(2)) {
    const Tensor* bias = editor.constant(node.inputs[2]);
    if (!bias) return std::nullopt;
    layer.bias = *bias;
  }
  return layer;
}

}  // namespace

std::optional<Layer> layer_of(const Editor& editor, const std::string& value) {
  const Node* node = editor.producer(value);
  if (!node) return std::nullopt;
  if (node->op != "add") return bare_layer(editor, *node);
  for (size_t side = 0; side < 2; ++side) {
    const Node* product = editor.producer(node->inputs[side], "mat_mul");
    if (!product || editor.is_shared(node->inputs[side])) continue;
    std::optional<Layer> layer = bare_layer(editor, *product);
    if (!layer) continue;
    layer->bias = per_channel(editor, *layer, node->inputs[1 - side]);
    layer->result = value;
    if (layer->bias) return layer;
  }
  return std::nullopt;
}

std::optional<Tensor> per_channel(const Editor& editor, const Layer& layer, const std::string& operand) {
  const Tensor* tensor = editor.constant(operand);
  const Shape& shape = editor.shape(layer.result);
  if (!tensor || !varies_only_along(tensor->shape(), shape, layer.channel_axis, layer.channel_axis)) {
    return std::nullopt;
  }
  return compute("copy", {tensor->reshaped({tensor->count()})},
                 {{"shape", Shape{shape[layer.channel_axis]}}});
}

std::string add_layer(Editor& editor, const Layer& layer) {
  Builder& build = editor.build();
  const Node& anchor = *layer.anchor;
  const bool same = editor.constant(anchor.inputs[1])->bytes().data() == layer.weights.bytes().data();
  Names inputs{anchor.inputs[0], same ? anchor.inputs[1] : build.constant(layer.weights)};
  if (!layer.bias) return build.add(anchor.op, inputs, anchor.attrs);
  const std::string bias = build.constant(*layer.bias);
  if (anchor.op == "mat_mul") return build.add("add", {build.add(anchor.op, inputs), bias});
  inputs.push_back(bias);
  return build.add(anchor.op, inputs, anchor.attrs);
}

}  // namespace vkfuse::passes
