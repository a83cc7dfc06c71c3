#pragma once

#include "graph/graph.hpp"

namespace vkfuse {

constexpr int64_t kGraphVersion = 2;

// The first version of the format that can hold the graph, so that older releases open all that they can.
int64_t least_version(const Graph& graph);

}  // namespace vkfuse
