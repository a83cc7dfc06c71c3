#pragma once

#include <deque>
#include <functional>

#include "graph/graph.hpp"

// "if" nodes, which read a condition, the results of the first branch, and those of the second.

namespace vkfuse {

bool has_branches(const Graph& graph);
// The values that its outputs are.
Names results_of_branch(const Node& choice, const Tensor& condition);

// Shows `visit` the nodes that the outputs need, in dependency order, with each "if" replaced by the branch
// that `condition_of` chooses. The other is never shown, so it need not make sense. `shown` keeps them.
void follow_branches(const Graph& graph, std::deque<Node>& shown,
                     const std::function<void(const Node&)>& visit,
                     const std::function<const Tensor&(const Node&)>& condition_of);

}  // namespace vkfuse
