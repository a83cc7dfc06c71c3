#pragma once

#include "session/loaded_plan.hpp"

namespace vkfuse {

// A model at one set of shapes: bound, optimized, planned and ready to run. For the CPU it is only bound,
// since the interpreter is the oracle for the passes too. The target must outlive it.
class CompiledModel {
 public:
  struct Times {
    Interval binding;
    Interval optimizing;
    Interval guessing;  // planning for the device that is expected
    Interval planning;  // all else that is done while the device opens
    Interval loading;   // and what must wait for it
  };

  CompiledModel(Graph open, const Tensors& inputs, const Target& target, const Options& options,
                Promotions promoted = {});

  // Plans and loads it again, for the values that its last run overflowed.
  void widen(const Target& target, const Options& options, size_t round);
  const Promotions& promoted() const { return promoted_; }

  const Graph& graph() const { return graph_; }
  LoadedPlan& runner() { return *runner_; }
  const Plan& plan() const { return runner_->plan(); }
  // Empty too if the file has a choice for none of the kernels.
  const std::filesystem::path& tuning_file() const { return tuning_file_; }
  // The keys of its entries for kernels of this plan that have since changed.
  const Names& stale_tuning() const { return stale_tuning_; }
  const Times& times() const { return times_; }

 private:
  Plan plan_for(Planning planning, const Capabilities& capabilities);
  void load(Plan plan, const Target& target, const Options& options);

  Graph graph_;
  std::filesystem::path tuning_file_;
  PlanOptions planned_with_;
  Promotions promoted_;
  Names stale_tuning_;
  Times times_;
  std::unique_ptr<LoadedPlan> runner_;
};

}  // namespace vkfuse
