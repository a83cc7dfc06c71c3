#pragma once

#include "script/script.hpp"
#include "session/session.hpp"

namespace vkfuse {

// A script whose stages are sessions.
class Scripted {
 public:
  // All three must outlive it.
  Scripted(const Target& target, const Graph& graph, const Options& options);

  // By output. The inputs are checked first.
  Tensors run(const Tensors& inputs, Advance advance);
  // Of the last run. A stage that ran several times appears once, with its last inputs.
  Work work() const;
  std::optional<double> gpu_ms() const { return gpu_ms_; }

  // Of all stages:
  size_t compilations() const;
  template <typename List>
  List gathered(List (Session::*list)() const) const {
    List all;
    for (const Stage& stage : stages_)
      std::ranges::copy((stage.session.get()->*list)(), std::back_inserter(all));
    return all;
  }

 private:
  struct Stage {
    std::unique_ptr<Session> session;
    std::optional<Tensors> given;  // in the last run
  };

  Tensors run_stage(Stage& stage, const Tensors& inputs);
  std::vector<CpuNode> host_nodes() const;

  const Target* target_;
  const Graph* graph_;
  const Options* options_;
  std::list<Stage> stages_;
  Script script_;
  std::optional<double> gpu_ms_;
};

}  // namespace vkfuse
