#pragma once

#include "plan/plan.hpp"

// Which neighbouring anchors should share a kernel. Merges compete for the same nodes, so the tuner measures
// a few whole plans, and takes each stretch of the model from the one that is fastest there.
namespace vkfuse {

// A plan, and options that lead to its merges.
struct Grouping {
  PlanOptions options;
  Plan plan;
};

// With the earliest merges of each chain, with those that the earliest preclude, with shorter chains, and
// with none. Equal plans appear once, and the one with no merge is last.
std::vector<Grouping> groupings_of(const Planner& planner, const Capabilities& capabilities,
                                   const PlanOptions& options);

// Options that take each stretch from the grouping that is fastest there.
PlanOptions fastest_mixture(const std::vector<Grouping>& groupings,
                            const std::function<double(const Step&)>& time_of);

// The choices that give this plan again, whatever the heuristic.
Choices choices_of(const Plan& plan);

}  // namespace vkfuse
