#pragma once

#include "runtime/gpu.hpp"
#include "runtime/host_values.hpp"

namespace vkfuse {

namespace vulkan {
class Commands;
}
class DeviceMemory;

struct SessionOptions {
  bool poison = false;  // fill all that kernels write with NaN before each run, to expose stray reads
};

// Medians over several runs.
struct Profile {
  std::vector<double> step_ms;  // in the order of `Plan::steps`, with a timestamp after every step
  double gpu_ms = 0;            // of ordinary runs

  // What those timestamps cost: the steps add up to `gpu_ms` plus this.
  double overhead_ms() const;
};

// The values of `Step::inputs` just before a step, and of `Step::outputs` just after it.
using StepObserver = std::function<void(const Step& step, const Tensors& inputs, const Tensors& outputs)>;

// A plan on a device, recorded once and ready to run, by one thread at a time. The device and the graph from
// which the plan was made must outlive it.
class Session {
 public:
  // `gpu` may be null if the plan has only CPU nodes.
  Session(Gpu* gpu, const Graph& graph, Plan plan, const SessionOptions& options = {});
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  const Plan& plan() const { return plan_; }

  // Writes into the tensors of `outputs`, and adds those that it lacks. With all of them there and no CPU
  // node, it allocates nothing.
  void run(const Tensors& inputs, Tensors& outputs);
  Tensors run(const Tensors& inputs);
  // Of the last `run`, between two timestamps around each stage's dispatches. Empty if the device has no
  // clock.
  std::optional<double> gpu_ms() const;

  // Throws if the device has no clock.
  Profile profile(const Tensors& inputs, size_t runs);
  // Runs the same dispatches on the same memory one at a time, and reads their operands back.
  // With `wanted`, only for the steps that it accepts.
  Tensors observe(const Tensors& inputs, const StepObserver& observer,
                  const std::function<bool(const Step&)>& wanted = {});

 private:
  using StageRunner = std::function<void(size_t stage)>;

  std::vector<vulkan::Commands> record(bool time_each_step);
  void record_step(vulkan::Commands& commands, const Step& step);
  void execute(const Tensors& inputs, Tensors& outputs, const StageRunner& run_stage);

  Gpu* gpu_;
  Plan plan_;
  SessionOptions options_;
  HostValues host_;
  std::unique_ptr<DeviceMemory> memory_;
  std::vector<std::shared_ptr<const vulkan::Pipeline>> pipelines_;  // by shader
  std::vector<vulkan::Commands> commands_;                          // by stage
};

// The labels of the user's nodes that a step covers, each once.
Names sources_of(const Step& step);

// The plan that runs every node through the reference interpreter.
Plan cpu_plan(const Graph& graph);

}  // namespace vkfuse
