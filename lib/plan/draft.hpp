#pragma once

#include "kernels/catalog.hpp"
#include "plan/bundles.hpp"
#include "plan/plan.hpp"

namespace vkfuse {

// Of a task that takes in other work. It keeps a kernel's code small and planning linear.
constexpr size_t kMostTaskInputs = 24;

// For each value that is not stored yet, the nodes that compute it.
using Recipes = std::unordered_map<std::string, std::vector<Node>>;

// A step with its code, but with no memory yet.
struct Draft {
  Step step;
  Kernel kernel;
  size_t stage = 0;
  Names own_nodes;  // first outputs of the nodes that would go to the CPU if the step did not fit the device
  Task task;
  double cycles = 0;    // predicted, of its likeliest variant
  double accesses = 0;  // of a thread
};

// Sets `task.inputs`. What is not among the `stored` values comes from the host, dense.
void find_inputs(Task& task, const Layouts& stored);

// The task's code, by the variant that `options` or else the heuristic pick. Empty if no kernel takes it.
std::optional<Draft> draft_of(Task task, Step step, size_t stage, const PlanOptions& options);

}  // namespace vkfuse
