#pragma once

#include <optional>

#include "runtime/device_memory.hpp"

namespace vkfuse {

// What a runner needs from above.
struct Host {
  WeightSource weights;  // only while the runner is made
  // Called before each submission, with the inputs, the downloads and its own earlier results, to add more.
  std::function<void(size_t submission, Tensors& values)> work;
};

// An input that is still on the device from the last run, but for some rows. The host must not read it.
struct Change {
  size_t input = 0;  // in Executable::inputs
  Rows rows;
  const Tensor* source = nullptr;  // the whole input, or those rows alone
};

struct Changes {
  std::vector<Change> inputs;
  std::function<void()> meanwhile;  // the caller's own work, for while the device is busy. It must not throw
};

struct RunnerOptions {
  bool poison = false;  // fill all that kernels write with NaN before each run, to expose stray reads
};

// Medians over several runs.
struct Profile {
  std::vector<double> step_ms;  // of each dispatch, with a timestamp after every one
  double gpu_ms = 0;            // of ordinary runs

  // What those timestamps cost: the steps add up to `gpu_ms` plus this.
  double overhead_ms() const;
};

// An Executable on a device, recorded once and ready to run, by one thread at a time.
class Runner {
 public:
  // The device must outlive it, and may be null if there is only the host's work.
  Runner(Gpu* gpu, Executable executable, const Host& host, const RunnerOptions& options = {});

  const Executable& executable() const { return executable_; }
  const Pipelines& pipelines() const { return pipelines_; }  // by shader
  // Lets the weights outlive it.
  const std::vector<WeightStore::Held>& weights() const { return memory_->weights(); }

  // The threads that copy its inputs and outputs, for the caller's own copies between runs. May be null.
  Workers* copiers();

  // Writes into those of `outputs` that have the right type, and makes the others. With none to make and no
  // work on the host, it soon allocates nothing.
  void run(const Tensors& inputs, Tensors& outputs, const Changes& changes = {});
  // The values that were too large for halves in the last run. If there are any, its outputs mean nothing.
  const Names& overflowed() const { return overflowed_; }
  // Throws if there are any.
  Tensors run(const Tensors& inputs);
  // Of the last run, between two timestamps around each submission's dispatches. Empty with no clock.
  std::optional<double> gpu_ms() const;
  // Throws if the device has no clock.
  Profile profile(const Tensors& inputs, size_t runs);

  // Runs the same dispatches on the same memory, one at a time: `around` must call `dispatch`, and may
  // `inspect` before and after.
  using Stepper = std::function<void(size_t number, const std::function<void()>& dispatch)>;
  Tensors step_through(const Tensors& inputs, const Stepper& around);
  std::span<const std::byte> inspect(const Region& region) { return memory_->inspect(region); }

 private:
  struct Upload {
    const Transfer* transfer;
    Tensor* value;
    const Change* change = nullptr;  // in the run under way
  };

  struct Recording {
    Routes routes;
    vulkan::Commands commands;
  };

  vulkan::Commands record(const Submission& submission, const Routes& routes, bool time_each_step);
  void submit_plainly(size_t number, const std::function<void()>& meanwhile);
  void find_routes(size_t number);
  bool is_written_across(const Transfer& value) const;
  bool can_bind(const Submission& submission, const Transfer& value, const vulkan::Range& route) const;
  double last_ms() const;
  void record(vulkan::Commands& commands, const Dispatch& dispatch, const Routes& bound = {});
  void borrow(const Tensors& inputs, Tensors& outputs, const Changes* changes);
  void upload(size_t number);
  void execute(const Tensors& inputs, Tensors& outputs, const std::function<void(size_t)>& submit,
               const Changes* changes = nullptr);

  Gpu* gpu_;
  Executable executable_;
  std::function<void(size_t, Tensors&)> host_work_;
  RunnerOptions options_;
  Names overflowed_;
  Tensors values_;  // on the host. An output's download goes straight into the caller's tensor
  std::vector<std::vector<Upload>> uploads_;  // by submission
  std::vector<Upload*> input_uploads_;        // null for an input that no kernel reads
  std::unique_ptr<DeviceMemory> memory_;
  Pipelines pipelines_;  // by shader
  std::unique_ptr<Imports> imports_;
  Routes routes_;                                 // of the submission under way
  std::vector<std::list<Recording>> recordings_;  // by submission, the latest first
};

}  // namespace vkfuse
