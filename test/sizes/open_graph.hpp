#pragma once

#include <map>
#include <random>
#include <string>

#include "graph/graph.hpp"

namespace vkfuse::test {

using NamedSizes = std::map<std::string, int64_t>;

// For the dimensions of `random_open_graph`. Some are 0 or 1.
NamedSizes random_sizes(std::mt19937& random);
Tensors inputs_at(const Graph& graph, const NamedSizes& sizes, uint32_t seed);

// The text of a graph whose inputs have open dimensions, and which is valid at least for `sizes`.
std::string random_open_graph(std::mt19937& random, const NamedSizes& sizes);

}  // namespace vkfuse::test
