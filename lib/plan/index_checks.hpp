#pragma once

#include "graph/bounds.hpp"

namespace vkfuse {

// A kernel cannot fail, so it holds an index inside its axis. The host therefore checks every index that the
// graph does not prove to be in range.
struct IndexCheck {
  std::string value;
  Shape sizes;  // of the axes that its elements index, in turn
  std::string reader;

  // Throws for the first index that is out of range. Otherwise it allocates nothing.
  void run(const Tensor& indices) const;
};

// Of the gathers among `nodes`, by their results. A check reads the earliest value that holds just the same
// indices, so that those of an input never travel.
std::unordered_map<std::string, IndexCheck> index_checks(const std::vector<const Node*>& nodes,
                                                         const Graph& graph, const ValueBounds& bounds);

}  // namespace vkfuse
