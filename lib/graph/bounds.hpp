#pragma once

#include <cmath>

#include "graph/graph.hpp"

namespace vkfuse {

// The elements of a value, apart from NaN, lie from `low` to `high`.
struct Ends {
  double low = -HUGE_VAL;
  double high = HUGE_VAL;

  bool within(double least, double most) const { return low >= least && high <= most; }
};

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

// Whether the op's result holds each element of its first input and no other, unless it casts them.
bool only_rearranges(std::string_view op);

}  // namespace vkfuse
