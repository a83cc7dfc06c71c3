#pragma once

#include "formats/onnx/draft.hpp"
#include "formats/onnx/tensors.hpp"

namespace vkfuse::onnx {

// Adds the initializers and nodes of the main graph to `draft`, with functions and branches inlined. What
// vkfuse cannot run becomes a blocker. `renamed` gives other names to initializers of the main graph.
//
// An If whose condition is not a plain constant becomes both of its branches, and an "if" node that reads the
// condition, the results of the first branch, and those of the second.
void inline_graph(const ModelProto& model, const GraphProto& main, const Properties& renamed,
                  TensorReader& tensors, Draft& draft);

// The names that the graph's initializers and nodes define.
Names defined_names(const GraphProto& graph);

}  // namespace vkfuse::onnx
