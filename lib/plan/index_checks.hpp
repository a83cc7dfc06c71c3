#pragma once

#include "executable/index_check.hpp"
#include "graph/bounds.hpp"

namespace vkfuse {

// Of the gathers among `nodes`, by their results. A check reads the earliest value that holds just the same
// indices, so that those of an input never travel.
std::unordered_map<std::string, IndexCheck> index_checks(const std::vector<const Node*>& nodes,
                                                         const Graph& graph, const ValueBounds& bounds);

}  // namespace vkfuse
