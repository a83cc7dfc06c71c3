#pragma once

#include "runtime/runner.hpp"
#include "session/target.hpp"

namespace vkfuse {

// The values of `Step::inputs` just before a step, and of `Step::outputs` just after it.
using StepObserver = std::function<void(const Step& step, const Tensors& inputs, const Tensors& outputs)>;

// The Runner of a plan's Executable, with the plan beside it as notes: which nodes and values each dispatch
// stands for. The target and the graph from which the plan was made must outlive it.
class LoadedPlan : public Runner {
 public:
  LoadedPlan(const Target& target, const Graph& graph, Plan plan, const RunnerOptions& options = {});

  const Plan& plan() const { return plan_; }
  const std::vector<vulkan::Statistics>& statistics() const { return statistics_; }  // by shader

  // Runs the steps one at a time, and reads their operands back. With `wanted`, only those of the steps that
  // it accepts.
  Tensors observe(const Tensors& inputs, const StepObserver& observer,
                  const std::function<bool(const Step&)>& wanted = {});

 private:
  Tensors values_of(const std::vector<Placed>& values);

  const Graph* graph_;
  Plan plan_;
  std::vector<vulkan::Statistics> statistics_;
};

}  // namespace vkfuse
