#pragma once

#include "plan/draft.hpp"
#include "plan/partition.hpp"
#include "plan/precision.hpp"

namespace vkfuse {

struct Drafts {
  std::vector<Draft> steps;
  Bundles bundles;
};

// Turns the GPU's units into kernels, in order, and so settles each value's layout.
Drafts draft_steps(const Graph& graph, const Partition& partition, const PrecisionPlan& precision,
                   const ValueFacts& facts, const Capabilities& capabilities, const PlanOptions& options);

}  // namespace vkfuse
