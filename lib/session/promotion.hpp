#pragma once

#include "session/loaded_plan.hpp"

// What follows an overflow of halves: the values are widened, and the run is repeated.

namespace vkfuse {

// An overflow hides those after it, so each round may find more. The first few widen little, and later ones
// all that follows.
void promote(Promotions& promoted, const Names& overflowed, size_t round);

// The options under which these inputs overflow nothing, for those who plan for themselves.
PlanOptions settled(const Target& target, const Graph& graph, PlanOptions options, const Tensors& inputs);

}  // namespace vkfuse
