#pragma once

#include "graph/graph.hpp"

// Rounds weights to fewer bits. Unlike a pass, this changes the results.

namespace vkfuse {

// The widest first.
enum class WeightFormat { as_given, fp16, int8, int4 };

// A large float constant that is read only as the weights of products, or as a table.
struct NarrowableWeight {
  std::string name;
  bool has_columns_last =
      false;  // so its last axis, and not its first, counts the rows that have their own scales
};
std::vector<NarrowableWeight> narrowable_weights(const Graph& graph);

// The constants that stand for one, and the nodes that make a value of its name from them.
Graph narrowed(const Tensor& values, const NarrowableWeight& weight, WeightFormat format);
// Puts those in its place. The graph must have its types inferred again.
void substitute(Graph& graph, const Graph& replacement);

}  // namespace vkfuse
