#pragma once

#include "graph/graph.hpp"

namespace vkfuse {

// Replaces each "if" node of an ONNX import by the branch that its condition chooses, and drops the other
// branch untyped. Shapes and constants decide the conditions, so no dimension may be open.
void resolve_branches(Graph& graph);

}  // namespace vkfuse
