#pragma once

#include <set>
#include "session/loaded_plan.hpp"

namespace vkfuse {

// Builds and times plans of one model under equal conditions. A GPU that idles while shaders compile slows to
// a third of its clock, so a baseline plan keeps it busy, and tells how fast it is going.
class Trials {
 public:
  Trials(const Target& target, const Planner& planner, const Tensors& inputs, const PlanOptions& baseline);

  LoadedPlan& baseline() { return baseline_; }
  // How many plans it pays to build together, and memory allows.
  size_t at_once() const { return at_once_; }

  void for_each(const std::vector<PlanOptions>& plans, const std::function<void(LoadedPlan&)>& use);
  // The milliseconds of each step at the device's best clock, less the cost of timing it.
  std::vector<double> time_steps(LoadedPlan& runner);
  // The median `gpu` milliseconds of the baseline and of `runner`, run in turn.
  std::pair<double, double> race(LoadedPlan& runner);

 private:
  std::vector<std::unique_ptr<LoadedPlan>> build(std::span<const PlanOptions> options);
  double time_once(LoadedPlan& runner);
  // The baseline's time over its best, after a bounded wait for the clock to come back.
  double slowdown();

  const Target* target_;
  const Planner* planner_;
  Capabilities capabilities_;
  const Tensors* inputs_;
  Tensors outputs_;
  std::set<std::shared_ptr<const vulkan::Buffer>>
      packings_;  // of earlier trials, since packing takes longer than compiling
  LoadedPlan baseline_;
  double best_ms_ = 0;
  double overhead_ms_ = 0;  // of one step's timestamp, which would otherwise count as a gain of every merge
  size_t runs_ = 1;
  size_t at_once_ = 1;
};

}  // namespace vkfuse
