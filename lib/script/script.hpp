#pragma once

#include <cmath>
#include <functional>
#include <random>

#include "base/timing.hpp"
#include "script/host_value.hpp"
#include "script/outline.hpp"

namespace vkfuse {

// Runs a graph for which `needs_script` holds. The host takes the branches and loops, and whatever the data
// sizes. Each stage between is an ordinary graph with open shapes, for someone else to compile and run.
class Script {
 public:
  using StageRunner = std::function<Tensors(const Tensors& inputs)>;
  // Is called when a stage first runs, so never for a branch that is not taken.
  using StageMaker = std::function<StageRunner(Graph stage)>;

  struct Settings {
    uint32_t seed = 0;
    double timeout_seconds = HUGE_VAL;  // of a run's loops
  };

  // The graph must outlive it.
  Script(const Graph& graph, StageMaker make_stage, Settings settings);

  // One result for each of the graph's outputs. They may share bytes with the inputs.
  std::vector<Tensor> run(const Tensors& inputs);
  // Until this is called, each run draws the same random numbers.
  void advance() { ++runs_; }
  // The nodes that have computed with data on the host so far.
  std::vector<const Node*> host_nodes() const;

 private:
  const HostValue& value_of(const std::string& name);
  void run_region(size_t region);
  void run_on_device(const ScriptStage& stage);
  Graph graph_of(const ScriptStage& stage);
  void run_on_host(size_t index);
  std::vector<HostValue> values_of(const Names& names);
  void set(const Names& names, std::vector<HostValue> values);
  std::vector<HostValue> run_loop(size_t end);
  std::vector<HostValue> compute(size_t index);
  Tensor draw(size_t index, const Tensor& shape);

  const Graph* graph_;
  Outline outline_;
  StageMaker make_stage_;
  Settings settings_;
  std::unordered_map<const ScriptStage*, StageRunner> runners_;
  std::unordered_map<std::string, HostValue> values_;
  std::vector<bool> has_run_;  // by node
  uint32_t runs_ = 0;

  // Of the current run:
  const Tensors* inputs_ = nullptr;
  Interval elapsed_;
  std::unordered_map<size_t, std::mt19937> generators_;  // by node
};

}  // namespace vkfuse
