// Moves a constant factor or term a channel, such as a batch norm, into the layer before it:
//   (w x + b) * c = (w c) x + b c          (w x + b) + c = w x + (b + c)

#include <algorithm>
#include <cmath>

#include "graph/geometry.hpp"
#include "passes/algebra.hpp"
#include "passes/constants.hpp"
#include "passes/layers.hpp"
#include "passes/passes.hpp"

namespace vkfuse::passes {
namespace {

// Weights that are all smaller than this lose digits as halves.
constexpr double kSmallestWeights = 0x1p-12;

// The op applied between each weight and the number of the channel that it feeds.
Tensor scaled_weights(const Editor& editor, const Layer& layer, std::string_view op, const Tensor& numbers) {
  const Shape& shape = layer.weights.shape();
  if (layer.anchor->op == "mat_mul") return compute(op, {layer.weights, numbers});
  // A convolution has [channels, ...]; a transposed one has [groups x inputs, channels of a group, ...].
  const bool transposed = layer.anchor->op == "conv_transpose";
  const int64_t groups = transposed ? window_of(editor.view(*layer.anchor)).groups : 1;
  const int64_t inputs = transposed ? shape[0] / groups : 1;
  const int64_t channels = numbers.count() / groups;
  const Shape split{groups, inputs, channels, layer.weights.count() / (groups * inputs * channels)};
  return compute(op, {layer.weights.reshaped(split), numbers.reshaped({groups, 1, channels, 1})})
      .reshaped(shape);
}

// Changes the layer to include the op, or says why not. What is not folded still joins the epilogue.
std::string_view apply(const Editor& editor, Layer& layer, std::string_view op, const Tensor& numbers) {
  const bool scales = op == "mul" || op == "div";
  if (scales) {
    if (editor.is_shared(layer.anchor->inputs[1])) return "its weights are shared, and would be stored twice";
    layer.weights = scaled_weights(editor, layer, op, numbers);
    const double largest = largest_magnitude(layer.weights);
    if (largest < kSmallestWeights || largest > kLargestHalf)
      return "the weights would leave the range of fp16";
  }
  if (!scales && layer.bias && !may_join_terms(*layer.bias, numbers)) return "it would be lost in the bias";
  if (layer.bias || !scales) layer.bias = compute(op, {layer.bias.value_or(Tensor(numbers.type())), numbers});
  return layer.bias && largest_magnitude(*layer.bias) > kLargestHalf
             ? "the bias would leave the range of fp16"
             : "";
}

void fold_scale(Editor& editor, const Node& node) {
  const bool commutes = node.op == "add" || node.op == "mul";
  if (!commutes && node.op != "sub" && node.op != "div") return;
  const size_t side = commutes && editor.constant(node.inputs[0]) ? 1 : 0;
  const std::string& operand = node.inputs[1 - side];
  std::optional<Layer> layer = editor.constant(operand) ? layer_of(editor, node.inputs[side]) : std::nullopt;
  // The first `add` after a mat_mul is its bias already.
  if (!layer || (node.op == "add" && layer->anchor->op == "mat_mul" && !layer->bias)) return;
  const std::optional<Tensor> numbers = per_channel(editor, *layer, operand);
  const std::string_view why = !numbers                          ? "its constant is not one number a channel"
                               : editor.is_shared(layer->result) ? "that result is needed elsewhere"
                                                                 : apply(editor, *layer, node.op, *numbers);
  const std::string target = "folded into " + describe(*layer->anchor);
  if (!why.empty()) return editor.refuse(node, "not " + target + ": " + std::string(why));
  editor.replace(node, add_layer(editor, *layer), target);
}

}  // namespace

void fold_scales(Editor& editor) { editor.sweep(fold_scale); }

}  // namespace vkfuse::passes
