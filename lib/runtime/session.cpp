#include "runtime/session.hpp"

#include <future>
#include <numeric>
#include <unordered_set>

#include "base/error.hpp"
#include "runtime/device_memory.hpp"
#include "runtime/timing.hpp"
#include "vulkan/device.hpp"

namespace vkfuse {
namespace {

using vulkan::Actor;
using vulkan::Commands;

bool uses_device(const Stage& stage) {
  return !stage.uploads.empty() || !stage.steps.empty() || !stage.downloads.empty();
}

double sum(const std::vector<double>& values) { return std::accumulate(values.begin(), values.end(), 0.0); }

// Of the stages that ran on the device, one after another.
std::vector<double> intervals_ms(const std::vector<Commands>& stages) {
  std::vector<double> all;
  for (const Commands& commands : stages) {
    const std::vector<double> intervals = commands.intervals_ms();
    all.insert(all.end(), intervals.begin(), intervals.end());
  }
  return all;
}

}  // namespace

double Profile::overhead_ms() const { return sum(step_ms) - gpu_ms; }

Session::Session(Gpu* gpu, const Graph& graph, Plan plan, const SessionOptions& options)
    : gpu_(gpu), plan_(std::move(plan)), options_(options), host_(graph, plan_) {
  if (gpu_ == nullptr) return;
  auto compiling = std::async(std::launch::async, [this] { gpu_->precompile(plan_.shaders); });
  memory_ = std::make_unique<DeviceMemory>(gpu_->device(), plan_);
  compiling.get();
  for (const Shader& shader : plan_.shaders) pipelines_.push_back(gpu_->pipeline(shader));
  commands_ = record(false);
}

Session::~Session() = default;

std::vector<Commands> Session::record(bool time_each_step) {
  std::vector<Commands> recorded;
  for (const Stage& stage : plan_.stages) {
    const auto timestamps = static_cast<uint32_t>(time_each_step ? stage.steps.size() + 1 : 2);
    Commands& commands =
        recorded.emplace_back(gpu_->device(), fmt::format("stage {}", recorded.size()), timestamps);
    memory_->record_uploads(commands, stage.uploads);
    commands.timestamp();
    for (const Step& step : stage.steps) {
      if (step.barrier && &step != stage.steps.data()) commands.barrier(Actor::kernel, Actor::kernel);
      record_step(commands, step);
      if (time_each_step) commands.timestamp();
    }
    if (!time_each_step) commands.timestamp();
    memory_->record_downloads(commands, stage.downloads);
  }
  return recorded;
}

void Session::record_step(Commands& commands, const Step& step) {
  commands.dispatch(*pipelines_[step.shader], memory_->ranges(step.bindings), step.push_constants,
                    step.groups, plan_.shaders[step.shader].name);
}

void Session::execute(const Tensors& inputs, Tensors& outputs, const StageRunner& run_stage) {
  if (gpu_) gpu_->device().check_process();
  host_.start(inputs, outputs);
  if (options_.poison && memory_) memory_->poison();
  for (size_t i = 0; i < plan_.stages.size(); ++i) {
    const Stage& stage = plan_.stages[i];
    host_.run_cpu_nodes(i);
    for (const Placed& value : stage.uploads) memory_->write(value, host_.get(value.name));
    if (uses_device(stage)) run_stage(i);
    for (const Placed& value : stage.downloads) memory_->read(value, host_.destination(value.name));
    for (const IndexCheck& check : stage.checks) check.run(host_.get(check.value));
  }
  host_.finish(outputs);
}

void Session::run(const Tensors& inputs, Tensors& outputs) {
  execute(inputs, outputs, [this](size_t stage) { commands_[stage].run(); });
}

Tensors Session::run(const Tensors& inputs) {
  Tensors outputs;
  run(inputs, outputs);
  return outputs;
}

std::optional<double> Session::gpu_ms() const {
  if (gpu_ == nullptr || !gpu_->info().timestamps) return std::nullopt;
  return sum(intervals_ms(commands_));
}

Profile Session::profile(const Tensors& inputs, size_t runs) {
  if (gpu_ == nullptr || !gpu_->info().timestamps) {
    fail(ErrorKind::usage, "timing each kernel needs a Vulkan device with timestamps");
  }
  std::vector<Commands> timed = record(true);
  std::vector<std::vector<double>> step_samples(plan_.steps().size());
  std::vector<double> plain_samples;
  Tensors outputs;
  for (size_t i = 0; i < runs; ++i) {  // in turn, so that both kinds see the same clock speeds
    run(inputs, outputs);
    plain_samples.push_back(sum(intervals_ms(commands_)));
    execute(inputs, outputs, [&](size_t stage) { timed[stage].run(); });
    const std::vector<double> intervals = intervals_ms(timed);
    for (size_t step = 0; step < intervals.size(); ++step) step_samples[step].push_back(intervals[step]);
  }
  Profile profile{.gpu_ms = median(std::move(plain_samples))};
  for (std::vector<double>& samples : step_samples) profile.step_ms.push_back(median(std::move(samples)));
  return profile;
}

Tensors Session::observe(const Tensors& inputs, const StepObserver& observer,
                         const std::function<bool(const Step&)>& wanted) {
  const auto run_once = [this](const auto& recorder) {
    Commands commands(gpu_->device(), "observed");
    recorder(commands);
    commands.run();
  };
  Tensors outputs;
  execute(inputs, outputs, [&](size_t index) {
    const Stage& stage = plan_.stages[index];
    run_once([&](Commands& commands) { memory_->record_uploads(commands, stage.uploads); });
    for (const Step& step : stage.steps) {
      const bool watched = !wanted || wanted(step);
      Tensors before = watched ? memory_->inspect(step.inputs) : Tensors();
      host_.add_empty_operands(step.nodes, before);
      run_once([&](Commands& commands) { record_step(commands, step); });
      if (watched) observer(step, before, memory_->inspect(step.outputs));
    }
    run_once([&](Commands& commands) { memory_->record_downloads(commands, stage.downloads); });
  });
  return outputs;
}

Names sources_of(const Step& step) {
  Names labels;
  std::unordered_set<std::string> seen;
  for (const Node& node : step.nodes) {
    for (const std::string& label : node.sources()) {
      if (seen.insert(label).second) labels.push_back(label);
    }
  }
  return labels;
}

Plan cpu_plan(const Graph& graph) {
  Stage stage;
  for (Node& node : open_groups(graph.nodes))
    stage.cpu_nodes.push_back({std::move(node), "the device is the CPU"});
  Plan plan;
  plan.stages.push_back(std::move(stage));
  return plan;
}

}  // namespace vkfuse
