#pragma once

#include "graph/schema.hpp"

namespace vkfuse::reference {

// The results of a node of any op but "fused". Inputs of which only the type matters may be unknown.
// It throws before it would make a value of more than `most_bytes`.
std::vector<Tensor> evaluate(const NodeView& view, size_t most_bytes = SIZE_MAX);

}  // namespace vkfuse::reference
