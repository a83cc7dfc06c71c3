#pragma once

#include <cmath>

#include "graph/formula.hpp"
#include "graph/graph.hpp"

namespace vkfuse {

// What a graph with types says of its values' ranges, whatever its inputs are.
class ValueBounds {
 public:
  explicit ValueBounds(const Graph& graph);

  Ends of(const std::string& value) const;
  // Of the elements at one place along the last axis, such as one component of tuples of indices.
  Ends of(const std::string& value, int64_t column) const;

 private:
  // One entry for all elements, or one for each place along a short last axis.
  using Columns = std::vector<Ends>;

  Columns columns_of(const std::string& value) const;
  Columns bound(const Node& node) const;

  const Graph* graph_;
  std::unordered_map<std::string, Columns> known_;
};

}  // namespace vkfuse
