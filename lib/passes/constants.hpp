#pragma once

#include "passes/editor.hpp"

// Working with a graph's constants.
namespace vkfuse::passes {

// The first result of an op on the given tensors.
Tensor compute(std::string_view op, const std::vector<Tensor>& inputs, Attrs attrs = {});

bool has_only_constant_inputs(const Editor& editor, const Node& node);
// The results of a node whose inputs are constants, one an output.
std::vector<Tensor> evaluate(const Editor& editor, const Node& node);
// Replaces the node's outputs with these results.
void fold(Editor& editor, const Node& node, const std::vector<Tensor>& results);

// The number in a constant of one element.
std::optional<double> scalar_of(const Editor& editor, const std::string& value);
// The number that fills a constant of any size.
std::optional<double> uniform_value(const Editor& editor, const std::string& value);
// Infinite if an element is NaN.
double largest_magnitude(const Tensor& tensor);

// Whether `shape`, broadcast to `target`, leaves it as it is and varies only along axes `first` to `last`.
bool varies_only_along(const Shape& shape, const Shape& target, size_t first, size_t last);

// Equal for nodes that compute the same results: small constants count by value, all else by name.
std::string signature(const Editor& editor, const Node& node);

}  // namespace vkfuse::passes
