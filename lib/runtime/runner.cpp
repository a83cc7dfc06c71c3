#include "runtime/runner.hpp"

#include <algorithm>
#include <numeric>

#include "base/error.hpp"
#include "base/timing.hpp"

namespace vkfuse {
namespace {

using vulkan::Actor;
using vulkan::Commands;

bool uses_device(const Submission& submission) {
  return !submission.uploads.empty() || !submission.dispatches.empty() || !submission.downloads.empty();
}

double sum(const std::vector<double>& values) { return std::accumulate(values.begin(), values.end(), 0.0); }

// Of the submissions that ran on the device, one after another.
std::vector<double> intervals_ms(const std::vector<Commands>& submissions) {
  std::vector<double> all;
  for (const Commands& commands : submissions) {
    const std::vector<double> intervals = commands.intervals_ms();
    all.insert(all.end(), intervals.begin(), intervals.end());
  }
  return all;
}

}  // namespace

double Profile::overhead_ms() const { return sum(step_ms) - gpu_ms; }

Runner::Runner(Gpu* gpu, Executable executable, const Host& host, const RunnerOptions& options)
    : gpu_(gpu),
      executable_(std::move(executable)),
      host_work_(host.work),
      options_(options),
      values_(executable_.constants) {
  for (const Submission& submission : executable_.submissions) {
    for (const Transfer& value : submission.downloads) values_.emplace(value.name, Tensor(value.type));
  }
  if (gpu_ == nullptr) return;
  auto building = in_background([this] { return gpu_->pipelines(executable_.shaders); });
  memory_ = std::make_unique<DeviceMemory>(*gpu_, executable_, host.weights);
  pipelines_ = building.get();
  commands_ = record(false);
}

std::vector<Commands> Runner::record(bool time_each_step) {
  std::vector<Commands> recorded;
  for (const Submission& submission : executable_.submissions) {
    const auto timestamps = static_cast<uint32_t>(time_each_step ? submission.dispatches.size() + 1 : 2);
    Commands& commands =
        recorded.emplace_back(gpu_->device(), fmt::format("stage {}", recorded.size()), timestamps);
    memory_->record_uploads(commands, submission.uploads);
    commands.timestamp();
    for (const Dispatch& dispatch : submission.dispatches) {
      if (dispatch.barrier && &dispatch != submission.dispatches.data())
        commands.barrier(Actor::kernel, Actor::kernel);
      record(commands, dispatch);
      if (time_each_step) commands.timestamp();
    }
    if (!time_each_step) commands.timestamp();
    memory_->record_downloads(commands, submission);
  }
  return recorded;
}

void Runner::record(Commands& commands, const Dispatch& dispatch) {
  commands.dispatch(*pipelines_[dispatch.shader], memory_->ranges(dispatch.bindings), dispatch.push_constants,
                    dispatch.groups, executable_.shaders[dispatch.shader].name);
}

void Runner::borrow(const Tensors& inputs, Tensors& outputs) {
  for (const Port& port : executable_.outputs) {
    Tensor& output = outputs[port.name];
    if (output.type() != port.type) output = Tensor(port.type);
    if (!executable_.constants.contains(port.name)) values_[port.name] = output;
  }
  for (const Port& port : executable_.inputs) {
    const auto given = inputs.find(port.name);
    if (given == inputs.end()) invalid("input '{}' has no value", port.name);
    if (given->second.type() != port.type) {
      invalid("input '{}' is {}, but the model was compiled for {}", port.name,
              to_string(given->second.type()), to_string(port.type));
    }
    values_[port.name] = given->second;
  }
}

void Runner::execute(const Tensors& inputs, Tensors& outputs, const std::function<void(size_t)>& submit,
                     const Changes& changes) {
  if (gpu_) gpu_->device().check_process();
  borrow(inputs, outputs);
  if (options_.poison && memory_) memory_->poison();
  overflowed_.clear();
  for (size_t i = 0; i < executable_.submissions.size(); ++i) {
    const Submission& submission = executable_.submissions[i];
    if (host_work_) host_work_(i, values_);
    for (const Transfer& value : submission.uploads) {
      const auto rows = changes.find(value.name);
      memory_->write(value, values_.at(value.name), rows == changes.end() ? nullptr : &rows->second);
    }
    if (uses_device(submission)) submit(i);
    if (memory_) memory_->take_alarms(submission.alarms, overflowed_);
    if (!overflowed_.empty()) return;
    for (const Transfer& value : submission.downloads) memory_->read(value, values_.at(value.name));
    for (const IndexCheck& check : submission.checks) check.run(values_.at(check.value));
  }
  for (const Port& port : executable_.outputs) {
    const std::span<const std::byte> from = values_.at(port.name).bytes();
    const std::span<std::byte> to = outputs.at(port.name).writable_bytes();
    if (from.data() != to.data()) std::copy(from.begin(), from.end(), to.begin());
  }
}

void Runner::run(const Tensors& inputs, Tensors& outputs, const Changes& changes) {
  execute(
      inputs, outputs, [this](size_t submission) { commands_[submission].run(); }, changes);
}

Tensors Runner::run(const Tensors& inputs) {
  Tensors outputs;
  run(inputs, outputs);
  if (!overflowed_.empty()) invalid("'{}' is too large for a half", overflowed_[0]);
  return outputs;
}

std::optional<double> Runner::gpu_ms() const {
  if (gpu_ == nullptr || !gpu_->info().timestamps) return std::nullopt;
  return sum(intervals_ms(commands_));
}

Profile Runner::profile(const Tensors& inputs, size_t runs) {
  if (gpu_ == nullptr || !gpu_->info().timestamps) {
    fail(ErrorKind::usage, "timing each kernel needs a Vulkan device with timestamps");
  }
  std::vector<Commands> timed = record(true);
  std::vector<std::vector<double>> step_samples;
  std::vector<double> plain_samples;
  Tensors outputs;
  for (size_t i = 0; i < runs; ++i) {  // in turn, so that both kinds see the same clock speeds
    run(inputs, outputs);
    plain_samples.push_back(sum(intervals_ms(commands_)));
    execute(inputs, outputs, [&](size_t submission) { timed[submission].run(); });
    const std::vector<double> intervals = intervals_ms(timed);
    step_samples.resize(intervals.size());
    for (size_t step = 0; step < intervals.size(); ++step) step_samples[step].push_back(intervals[step]);
  }
  Profile profile{.gpu_ms = median(std::move(plain_samples))};
  for (std::vector<double>& samples : step_samples) profile.step_ms.push_back(median(std::move(samples)));
  return profile;
}

Tensors Runner::step_through(const Tensors& inputs, const Stepper& around) {
  const auto run_once = [this](const auto& recorder) {
    Commands commands(gpu_->device(), "observed");
    recorder(commands);
    commands.run();
  };
  Tensors outputs;
  size_t number = 0;
  execute(inputs, outputs, [&](size_t index) {
    const Submission& submission = executable_.submissions[index];
    run_once([&](Commands& commands) { memory_->record_uploads(commands, submission.uploads); });
    for (const Dispatch& dispatch : submission.dispatches)
      around(number++, [&] { run_once([&](Commands& commands) { record(commands, dispatch); }); });
    run_once([&](Commands& commands) { memory_->record_downloads(commands, submission); });
  });
  return outputs;
}

}  // namespace vkfuse
