#pragma once

#include "runtime/session.hpp"

namespace vkfuse {

// Builds and times plans of one model under equal conditions. A GPU that idles while shaders compile slows to
// a third of its clock, so a baseline plan keeps it busy, and tells how fast it is going.
class Trials {
 public:
  Trials(Gpu& gpu, const Graph& graph, const Capabilities& capabilities, const Tensors& inputs,
         const PlanOptions& baseline);

  Session& baseline() { return baseline_; }
  // How many plans it pays to build together, and memory allows.
  size_t at_once() const { return at_once_; }

  void for_each(const std::vector<PlanOptions>& plans, const std::function<void(Session&)>& use);
  // The milliseconds of each step at the device's best clock, less the cost of timing it.
  std::vector<double> time_steps(Session& session);
  // The median `gpu` milliseconds of the baseline and of `session`, run in turn.
  std::pair<double, double> race(Session& session);

 private:
  std::vector<std::unique_ptr<Session>> build(std::span<const PlanOptions> options);
  double time_once(Session& session);
  // The baseline's time over its best, after a bounded wait for the clock to come back.
  double slowdown();

  Gpu* gpu_;
  const Graph* graph_;
  const Capabilities* capabilities_;
  const Tensors* inputs_;
  Tensors outputs_;
  Session baseline_;
  double best_ms_ = 0;
  double overhead_ms_ = 0;  // of one step's timestamp, which would otherwise count as a gain of every merge
  size_t runs_ = 1;
  size_t at_once_ = 1;
};

}  // namespace vkfuse
