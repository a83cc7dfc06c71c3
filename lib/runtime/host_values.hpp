#pragma once

#include "plan/plan.hpp"

namespace vkfuse {

// The host's side of a plan: the values that lie in host memory during a run, and the CPU nodes between them.
class HostValues {
 public:
  HostValues(const Graph& graph, const Plan& plan);

  // Checks the caller's tensors and borrows them until `finish`. Outputs that are missing are added.
  void start(const Tensors& inputs, Tensors& outputs);
  void run_cpu_nodes(size_t stage);
  const Tensor& get(const std::string& name) const;
  // Where a download goes: straight into the caller's tensor if it is an output.
  Tensor& destination(const std::string& name) { return values_.at(name); }
  // Fills the outputs that were not downloads.
  void finish(Tensors& outputs) const;
  // Adds those that the nodes read, which never reach the device.
  void add_empty_operands(const std::vector<Node>& nodes, Tensors& operands) const;

 private:
  struct CpuWork {
    std::vector<Node> nodes;
    Names needs;    // from earlier stages and the caller
    Names results;  // for later ones
  };

  void plan_cpu_work(const Plan& plan);

  const Graph* graph_;
  std::vector<CpuWork> cpu_work_;  // by stage
  Tensors values_;
};

}  // namespace vkfuse
