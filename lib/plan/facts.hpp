#pragma once

#include "plan/steps.hpp"

// Gathers what kernels need to know of a graph's values.

namespace vkfuse {

// What the graph alone decides. It reads every constant once.
ValueFacts facts_of(const Graph& graph, const ValueBounds& bounds);
// `precision` must outlive the facts' use.
void add_precision(ValueFacts& facts, const Graph& graph, const PrecisionPlan& precision);
// Lets gathers read the tied constants as these drafts pack them. Returns whether there are any.
bool add_packings(ValueFacts& facts, const Drafts& drafts);

}  // namespace vkfuse
