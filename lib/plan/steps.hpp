#pragma once

#include "kernels/kernel.hpp"
#include "plan/bundles.hpp"
#include "plan/partition.hpp"
#include "plan/plan.hpp"
#include "plan/precision.hpp"

namespace vkfuse {

// A step with its code, but with no memory yet.
struct Draft {
  Step step;
  Kernel kernel;
  size_t stage = 0;
  Names own_nodes;  // first outputs of the nodes that would go to the CPU if the step did not fit the device
  Task task;
  double cycles = 0;  // predicted, of its likeliest variant
};

struct Drafts {
  std::vector<Draft> steps;
  Bundles bundles;
};

// Turns the GPU's units into kernels, in order, and so settles each value's layout.
Drafts draft_steps(const Graph& graph, const Partition& partition, const PrecisionPlan& precision,
                   const Capabilities& capabilities, const PlanOptions& options);

}  // namespace vkfuse
