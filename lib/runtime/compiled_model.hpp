#pragma once

#include "passes/pipeline.hpp"
#include "runtime/session.hpp"
#include "runtime/target.hpp"

namespace vkfuse {

struct CompileOptions {
  Precision precision = Precision::fp32;
  PassOptions passes;
  bool require_gpu = false;  // refuse a plan with CPU nodes
  std::string tuning;        // a file, "none", or empty for the cache's
};

// How to plan a graph for a target, and the tuning file that the choices came from, if any.
struct Planning {
  PlanOptions options;
  std::optional<std::filesystem::path> tuning_file;
};
// With no device in mind, and so without the cache.
Planning planning_for(const CompileOptions& options);
Planning planning_for(const Target& target, const CompileOptions& options);

// "node 'a' (cast): reason", one for each node that runs on the CPU.
Names describe_cpu_nodes(const Plan& plan);
// Throws, naming them, if there are any.
void require_gpu(const Plan& plan);

// A graph with types, optimized, planned and ready to run. For the CPU it stays as it is, since the
// interpreter is the oracle for the passes too. The target must outlive it.
class CompiledModel {
 public:
  CompiledModel(Graph graph, const Target& target, const CompileOptions& options);

  const Graph& graph() const { return graph_; }
  Session& session() { return *session_; }
  const Plan& plan() const { return session_->plan(); }
  // Empty too if the file has a choice for none of the kernels.
  const std::optional<std::filesystem::path>& tuning_file() const { return tuning_file_; }
  // The keys of its entries for kernels of this plan that have since changed.
  const Names& stale_tuning() const { return stale_tuning_; }
  const Interval& optimizing() const { return optimizing_; }
  // What is done while the device opens, and what must wait for it.
  const Interval& planning() const { return planning_; }
  const Interval& compiling() const { return compiling_; }

 private:
  Plan plan_for_device(const Target& target, const CompileOptions& options);

  Graph graph_;
  std::optional<std::filesystem::path> tuning_file_;
  Names stale_tuning_;
  Interval optimizing_;
  Interval planning_;
  Interval compiling_;
  std::optional<Session> session_;
};

}  // namespace vkfuse
