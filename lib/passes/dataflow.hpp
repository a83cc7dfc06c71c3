#pragma once

#include "graph/schema.hpp"

namespace vkfuse::passes {

// A graph's nodes and values by number.
struct Dataflow {
  static constexpr size_t kNone = static_cast<size_t>(-1);

  struct Value {
    const TensorType* type = nullptr;
    size_t producer = kNone;
    size_t uses = 0;  // being a graph output is one
    bool is_output = false;
  };
  struct Operation {
    Node node;
    OpKind kind = OpKind::anchor;
    std::vector<size_t> operands;  // the values whose elements it reads
    std::vector<size_t> results;
  };

  // In a dependency order that the graph's structure alone decides: depth first from the outputs.
  std::vector<Operation> operations;
  std::vector<Value> values;
};

Dataflow make_dataflow(std::vector<Node> nodes, const Graph& graph);

}  // namespace vkfuse::passes
