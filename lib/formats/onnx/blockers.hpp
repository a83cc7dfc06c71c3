#pragma once

#include "graph/graph.hpp"

namespace vkfuse::onnx {

// A node that stands for something that vkfuse cannot run, so that the import can go on and find the rest.
// It does no harm unless an output needs it. `what` is an ONNX operator, "input" or "initializer".
Node blocker(const std::string& what, const std::string& cause, std::string name, Names inputs,
             Names outputs);
bool is_blocker(const Node& node);

// Throws one error that lists the blockers of a sorted graph, and says where to cut the graph short of them.
void refuse_blockers(const Graph& graph);

}  // namespace vkfuse::onnx
