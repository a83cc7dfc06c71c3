#pragma once

#include <functional>

#include "graph/graph.hpp"
#include "sizes/size.hpp"

// One compilation for many shapes. The model is rewritten for tensors of a fixed capacity, with the live
// elements at the start of each axis. The rest may hold anything, so whatever sums or moves along such an
// axis gets a mask or a table of indices, which the host fills for the live sizes. Passes and kernels see an
// ordinary graph.

namespace vkfuse::sizes {

struct Condition {
  enum class Kind { zero, not_zero, not_negative };
  Kind kind = Kind::zero;
  Size size;

  bool holds(const Point& point) const;
};

// What a padding starts from.
struct Assumptions {
  std::map<std::string, Sizes> inputs;  // of each input of the graph
  Point live;  // whose way through any `min`, broadcast or comparison of sizes is taken
  Point capacity;
  Names symbol_names;
  std::multimap<std::string, std::string> carried;  // the inputs that an output becomes
};

// An input of the padded graph that the host makes. `fill` writes over zeros.
struct Table {
  std::string name;
  TensorType type;
  std::function<void(const Point&, Tensor&)> fill;
};

struct PaddedOutput {
  std::string value;  // in the padded graph
  Sizes dims;
  std::optional<size_t> appended_along;  // a carried one is then only what follows its input on that axis
  int64_t offset = 0;                    // and begins at this element of `value`, which holds others too
};

struct Padding {
  Graph graph;  // without types
  Assumptions assumed;
  std::vector<Condition> conditions;  // under which it means what the model does
  std::vector<Table> tables;
  std::map<std::string, PaddedOutput> outputs;  // by the model's names
  std::set<std::string> zero_padded;            // the inputs whose spare elements must be 0
};

// For a graph without types. Sizes that some node cannot leave open are pinned to their live values, and
// `pins` gets a line for each. Empty if that leaves none.
std::optional<Padding> pad_graph(const Graph& graph, Assumptions assumed, Names& pins);

}  // namespace vkfuse::sizes
