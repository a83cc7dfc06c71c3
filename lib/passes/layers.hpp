#pragma once

#include "passes/editor.hpp"

namespace vkfuse::passes {

// A convolution or a mat_mul with constant float weights, and its constant bias if it has one. The bias of a
// mat_mul is the `add` that follows it.
struct Layer {
  const Node* anchor = nullptr;
  size_t channel_axis = 1;  // of the result
  Tensor weights;
  std::optional<Tensor> bias;  // one number a channel
  std::string result;
};

// The layer whose result is `value`.
std::optional<Layer> layer_of(const Editor& editor, const std::string& value);

// A constant operand of an elementwise op on the layer's result, as one number a channel.
std::optional<Tensor> per_channel(const Editor& editor, const Layer& layer, const std::string& operand);

// Builds a layer like the given anchor, with other weights and bias.
std::string add_layer(Editor& editor, const Layer& layer);

}  // namespace vkfuse::passes
