#pragma once

#include "graph/schema.hpp"

namespace vkfuse::reference {

// The results of a node of any op but "fused". Inputs of which only the type matters may be unknown.
std::vector<Tensor> evaluate(const NodeView& view);

}  // namespace vkfuse::reference
