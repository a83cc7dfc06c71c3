#pragma once

#include "graph/graph.hpp"

namespace vkfuse {

// non_zero, compress, unique and non_max_suppression. An input that is left out is null.
std::vector<Tensor> select_by_data(const Node& node, const std::vector<const Tensor*>& inputs);

}  // namespace vkfuse
