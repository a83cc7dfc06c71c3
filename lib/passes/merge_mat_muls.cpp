// Linear layers that read one value, as the Q, K and V projections do, become one layer and slices of it.

#include <algorithm>

#include "base/error.hpp"
#include "passes/constants.hpp"
#include "passes/layers.hpp"
#include "passes/passes.hpp"

namespace vkfuse::passes {
namespace {

// Whether the value, as it is or after one activation, is multiplied by another product's, as in a gated MLP.
bool is_gated(const Editor& editor, const std::string& value) {
  const auto is_product = [&](const std::string& operand) {
    const Node* node = editor.producer(operand);
    if (node && node->inputs.size() == 1 && schema_of(node->op).kind == OpKind::elementwise)
      node = editor.producer(node->inputs[0]);
    return node && node->op == "mat_mul";
  };
  std::vector<const Node*> next = editor.readers(value);
  if (next.size() == 1 && next[0]->inputs.size() == 1) next = editor.readers(next[0]->outputs[0]);
  return next.size() == 1 && next[0]->op == "mul" && std::ranges::all_of(next[0]->inputs, is_product);
}

// The `dequantize` whose rows are the product's columns, each with its own scales.
const Node* encoded_operand(const Editor& editor, const Node& product) {
  const Node* turn = editor.producer(product.inputs[1], "transpose");
  const Node* node =
      turn && !editor.is_shared(turn->inputs[0]) ? editor.producer(turn->inputs[0], "dequantize") : nullptr;
  const auto is_own = [&](const std::string& input) {
    return editor.constant(input) && !editor.is_shared(input) &&
           editor.shape(input)[0] == editor.shape(node->inputs[0])[0];
  };
  return node && std::ranges::all_of(node->inputs, is_own) ? node : nullptr;
}

bool are_encoded_alike(const Editor& editor, const Node* a, const Node* b) {
  if (!a || !b) return a == b;
  const auto same_width = [&](const std::string& x, const std::string& y) {
    return editor.shape(x)[1] == editor.shape(y)[1];
  };
  return a->attrs == b->attrs && std::ranges::equal(a->inputs, b->inputs, same_width);
}

std::string add_encoded_layer(Editor& editor, const std::vector<Layer>& layers) {
  const Node& first = *encoded_operand(editor, *layers[0].anchor);
  Builder& build = editor.build();
  Names inputs;
  for (size_t i = 0; i < first.inputs.size(); ++i) {
    std::vector<Tensor> parts;
    parts.reserve(layers.size());
    for (const Layer& layer : layers)
      parts.push_back(*editor.constant(encoded_operand(editor, *layer.anchor)->inputs[i]));
    inputs.push_back(build.constant(compute("concat", parts, {{"axis", int64_t{0}}})));
  }
  return build.add("mat_mul", {layers[0].anchor->inputs[0],
                               build.transpose(build.add("dequantize", inputs, first.attrs), {1, 0})});
}

// The mat_mul as a layer, if merging costs it nothing: an epilogue cannot follow a slice, and shared weights
// would be stored twice. A gate gives up its epilogue, since one product can take in the norm before it.
std::optional<Layer> mergeable_layer(const Editor& editor, const Node& node) {
  if (node.op != "mat_mul") return std::nullopt;
  std::optional<Layer> layer = layer_of(editor, node.outputs[0]);
  if (encoded_operand(editor, node))
    layer = Layer{
        .anchor = &node, .channel_axis = editor.shape(node.outputs[0]).size() - 1, .result = node.outputs[0]};
  if (!layer || editor.is_shared(node.inputs[1])) return std::nullopt;
  if (const std::vector<const Node*> next = editor.readers(layer->result);
      next.size() == 1 && next[0]->op == "add") {
    const std::optional<Layer> biased = layer_of(editor, next[0]->outputs[0]);
    if (biased && biased->anchor == &node && next[0]->keep_fp32 == node.keep_fp32) layer = biased;
  }
  const std::vector<const Node*> readers = editor.readers(layer->result);
  const bool has_epilogue = std::any_of(readers.begin(), readers.end(), [](const Node* reader) {
    return schema_of(reader->op).kind == OpKind::elementwise;
  });
  return (has_epilogue && !is_gated(editor, layer->result)) || readers.empty() ||
                 editor.is_graph_output(layer->result)
             ? std::nullopt
             : layer;
}

Layer side_by_side(const std::vector<Layer>& layers) {
  std::vector<Tensor> weights;
  std::vector<Tensor> biases;
  for (const Layer& layer : layers) {
    weights.push_back(layer.weights);
    biases.push_back(layer.bias.value_or(Tensor({layer.weights.dtype(), {layer.weights.shape()[1]}})));
  }
  Layer merged{.anchor = layers[0].anchor, .weights = compute("concat", weights, {{"axis", int64_t{1}}})};
  if (std::any_of(layers.begin(), layers.end(), [](const Layer& layer) { return layer.bias.has_value(); })) {
    merged.bias = compute("concat", biases, {{"axis", int64_t{0}}});
  }
  return merged;
}

void merge_siblings(Editor& editor, const Node& node) {
  const std::optional<Layer> first = mergeable_layer(editor, node);
  if (!first) return;
  std::vector<Layer> layers{*first};
  for (const Node* other : editor.readers(node.inputs[0])) {
    if (other == &node || other->inputs[0] != node.inputs[0] || other->keep_fp32 != node.keep_fp32) continue;
    if (std::optional<Layer> layer = mergeable_layer(editor, *other);
        layer && are_encoded_alike(editor, encoded_operand(editor, node), encoded_operand(editor, *other)))
      layers.push_back(std::move(*layer));
  }
  if (layers.size() < 2) return;
  const std::string merged = encoded_operand(editor, node) ? add_encoded_layer(editor, layers)
                                                           : add_layer(editor, side_by_side(layers));
  std::vector<Editor::Replacement> replacements;
  int64_t begin = 0;
  for (const Layer& layer : layers) {
    const int64_t end = begin + editor.shape(layer.result).back();
    replacements.push_back({layer.result, editor.build().slice(merged, layer.channel_axis, begin, end)});
    begin = end;
  }
  editor.replace(replacements,
                 fmt::format("merged with {} more that read '{}'", layers.size() - 1, node.inputs[0]));
}

}  // namespace

void merge_mat_muls(Editor& editor) { editor.sweep(merge_siblings); }

}  // namespace vkfuse::passes
