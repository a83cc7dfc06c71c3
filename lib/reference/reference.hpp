#pragma once

#include <functional>

#include "graph/graph.hpp"

namespace vkfuse {

// The meaning of one node of any op, groups included. There is one entry an input, null where it is left
// out, and one result an output.
std::vector<Tensor> evaluate_node(const Node& node, const std::vector<const Tensor*>& inputs);

using ValueObserver = std::function<void(const Node& producer, const std::string& name, Tensor& value)>;

// Runs `nodes` in order, on `inputs` and the graph's constants, and returns the values named in `wanted`.
// Others are freed after their last use. `observe` sees every value produced, those inside groups too, and
// may put another in its place.
Tensors interpret(const Graph& graph, const std::vector<Node>& nodes, const Tensors& inputs,
                  const Names& wanted, const ValueObserver& observe = {});

inline Tensors interpret(const Graph& graph, const Tensors& inputs) {
  return interpret(graph, graph.nodes, inputs, graph.outputs);
}

// Checks every node and fills `graph.types`, for a sorted graph with no open dimension. It computes whatever
// decides a shape, and rewrites nothing but each "if", which gives way to its branch. One error lists
// everything that vkfuse cannot run.
void infer_types(Graph& graph);

// The inputs of the graph whose values decide a shape, and so must be constants before `infer_types`.
// Large ones are left out: a shape that depends on an image is data-dependent, and refused.
Names shape_deciding_inputs(const Graph& graph);

}  // namespace vkfuse
