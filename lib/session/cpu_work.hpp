#pragma once

#include "plan/plan.hpp"

namespace vkfuse {

// The CPU nodes of a plan, as a Runner's host calls them. The graph must outlive it.
class CpuWork {
 public:
  CpuWork(const Graph& graph, const Plan& plan);

  void operator()(size_t stage, Tensors& values) const;

 private:
  struct Part {
    std::vector<Node> nodes;
    Names needs;    // from earlier stages and the caller
    Names results;  // for later ones
  };

  const Graph* graph_;
  std::vector<Part> parts_;  // by stage
};

// Adds those that the nodes read. No kernel makes them, and they never reach the device.
void add_empty_operands(const Graph& graph, const std::vector<Node>& nodes, Tensors& operands);

}  // namespace vkfuse
