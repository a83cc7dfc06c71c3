#include "runtime/runner.hpp"

#include <algorithm>
#include <cmath>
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
  std::map<std::string_view, Upload*> by_name;
  for (const Submission& submission : executable_.submissions) {
    std::vector<Upload>& uploads = uploads_.emplace_back();
    for (const Transfer& value : submission.uploads) uploads.push_back({&value, &values_[value.name]});
    for (Upload& upload : uploads) by_name[upload.transfer->name] = &upload;
  }
  for (const Port& port : executable_.inputs) input_uploads_.push_back(by_name[port.name]);
  if (gpu_ == nullptr) return;
  auto building = in_background([this] { return gpu_->pipelines(executable_.shaders); });
  memory_ = std::make_unique<DeviceMemory>(*gpu_, executable_, host.weights);
  pipelines_ = building.get();
  imports_ = std::make_unique<Imports>(gpu_->device());
  recordings_ = std::vector<std::list<Recording>>(executable_.submissions.size());
  for (size_t i = 0; i < recordings_.size(); ++i)
    recordings_[i].push_front({{}, record(executable_.submissions[i], {}, false)});
}

Commands Runner::record(const Submission& submission, const Routes& routes, bool time_each_step) {
  const auto timestamps = static_cast<uint32_t>(time_each_step ? submission.dispatches.size() + 1 : 2);
  Commands commands(gpu_->device(), fmt::format("stage {}", &submission - executable_.submissions.data()),
                    timestamps);
  // A kernel that is bound to the caller's tensor leaves nothing to copy.
  Routes copied = routes;
  Routes bound;
  for (auto& route : copied) {
    if (!is_written_across(*route.first)) continue;
    bound.push_back(route);
    route.second = {};
  }
  memory_->record_uploads(commands, submission.uploads, copied);
  commands.timestamp();
  for (const Dispatch& dispatch : submission.dispatches) {
    if ((dispatch.barrier || time_each_step) && &dispatch != submission.dispatches.data())
      commands.barrier(Actor::kernel, Actor::kernel);
    record(commands, dispatch, bound);
    if (time_each_step) commands.timestamp();
  }
  if (!time_each_step) commands.timestamp();
  memory_->record_downloads(commands, submission, copied);
  return commands;
}

void Runner::submit_plainly(size_t number, const std::function<void()>& meanwhile) {
  constexpr size_t kMostRecordings = 4;
  std::list<Recording>& recent = recordings_[number];
  const auto known = std::ranges::find(recent, routes_, &Recording::routes);
  if (known != recent.end()) {
    recent.splice(recent.begin(), recent, known);
  } else {
    recent.push_front({routes_, record(executable_.submissions[number], routes_, false)});
  }
  if (recent.size() > kMostRecordings) recent.pop_back();
  recent.front().commands.run(meanwhile);
}

void Runner::find_routes(size_t number) {
  const auto forget = [this, number] { recordings_[number].clear(); };
  for (const auto& [transfer, value, change] : uploads_[number]) {
    if (!change) imports_->route(*transfer, *value, routes_, forget);
    // An empty route keeps the whole of a twin from being copied.
    if (change && memory_->has_twin(*transfer)) routes_.emplace_back(transfer, vulkan::Range{});
  }
  const Submission& submission = executable_.submissions[number];
  for (const Transfer& value : submission.downloads) {
    imports_->route(value, values_.at(value.name), routes_, forget);
    const vulkan::Range* route = route_of(routes_, value);
    if (route && is_written_across(value) && !can_bind(submission, value, *route)) routes_.pop_back();
  }
}

bool Runner::is_written_across(const Transfer& value) const {
  return executable_.buffers[value.region.buffer].is_written_across;
}

// Whether the value's kernel has a binding for it alone, which the route can take over.
bool Runner::can_bind(const Submission& submission, const Transfer& value, const vulkan::Range& route) const {
  const auto binds_it = [&](const Dispatch& dispatch) {
    return dispatch.addressed.empty() && std::ranges::count(dispatch.bindings, value.region) > 0;
  };
  return route.bytes == value.region.bytes &&
         route.offset % gpu_->info().capabilities.offset_alignment == 0 &&
         std::any_of(submission.dispatches.rbegin(), submission.dispatches.rend(), binds_it);
}

void Runner::upload(size_t number) {
  for (const auto& [transfer, value, change] : uploads_[number]) {
    if (change) memory_->write_rows(*transfer, change->rows, *change->source);
    if (!change && !route_of(routes_, *transfer)) memory_->write(*transfer, *value);
  }
  if (memory_) memory_->send_rows();
}

void Runner::record(Commands& commands, const Dispatch& dispatch, const Routes& bound) {
  std::vector<vulkan::Range> ranges = memory_->ranges(dispatch.bindings);
  for (const auto& [value, route] : bound) {
    for (size_t i = 0; i < ranges.size(); ++i)
      ranges[i] = dispatch.bindings[i] == value->region ? route : ranges[i];
  }
  std::vector<uint32_t> shared;
  for (const vulkan::Range& range : memory_->ranges(dispatch.addressed)) {
    const uint64_t address = range.buffer->address() + range.offset;
    shared.insert(shared.end(), {static_cast<uint32_t>(address), static_cast<uint32_t>(address >> 32U)});
  }
  shared.insert(shared.end(), dispatch.push_constants.begin(), dispatch.push_constants.end());
  double all_groups = 0;
  for (const Round& round : dispatch.rounds) all_groups += round.groups;
  for (uint32_t number = 0; number < dispatch.rounds.size(); ++number) {
    const Round& round = dispatch.rounds[number];
    std::vector<uint32_t> constants = shared;
    if (dispatch.rounds.size() > 1) constants.insert(constants.end(), {number, round.groups});
    if (number > 0) commands.barrier(Actor::kernel, Actor::kernel);
    // A shader knows the width of a folded grid, so that is cut between its rows.
    const size_t axis = round.rows > 1 ? 1 : 0;
    const double load = dispatch.load * (round.groups / all_groups);
    const uint32_t whole = round.grid()[axis];
    const auto piece = static_cast<uint32_t>(std::ceil(whole / std::max(1.0, load)));
    for (std::array<uint32_t, 3> first{}, grid = round.grid(); first[axis] < whole; first[axis] += piece) {
      grid[axis] = std::min(piece, whole - first[axis]);
      if (first[axis] > 0)
        commands.barrier(Actor::kernel, Actor::kernel);  // a validator cannot tell them apart
      commands.make_room(load * grid[axis] / whole);
      commands.dispatch(*pipelines_[dispatch.shader], ranges, constants, grid,
                        executable_.shaders[dispatch.shader].name, first);
    }
  }
}

Workers* Runner::copiers() {
  if (!gpu_) return nullptr;
  gpu_->device().check_process();
  return &memory_->copiers();
}

void Runner::borrow(const Tensors& inputs, Tensors& outputs, const Changes* changes) {
  for (Upload* upload : input_uploads_) {
    if (upload) upload->change = nullptr;
  }
  for (const Change& change : changes ? std::span(changes->inputs) : std::span<const Change>()) {
    if (input_uploads_[change.input]) input_uploads_[change.input]->change = &change;
  }
  for (const Port& port : executable_.outputs) {
    Tensor& output = outputs[port.name];
    if (output.type() != port.type) output = Tensor(port.type);
    if (!executable_.constants.contains(port.name)) values_[port.name] = output;
  }
  for (size_t i = 0; i < executable_.inputs.size(); ++i) {
    if (input_uploads_[i] && input_uploads_[i]->change) continue;
    const Port& port = executable_.inputs[i];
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
                     const Changes* changes) {
  if (gpu_) gpu_->device().check_process();
  borrow(inputs, outputs, changes);
  if (options_.poison && memory_) memory_->poison();
  overflowed_.clear();
  for (size_t i = 0; i < executable_.submissions.size(); ++i) {
    const Submission& submission = executable_.submissions[i];
    if (host_work_) host_work_(i, values_);
    routes_.clear();
    if (changes && imports_) find_routes(i);
    upload(i);
    if (uses_device(submission)) submit(i);
    if (memory_) memory_->take_alarms(submission.alarms, overflowed_);
    if (!overflowed_.empty()) return;
    for (const Transfer& value : submission.downloads) {
      if (!route_of(routes_, value)) memory_->read(value, values_.at(value.name));
    }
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
      inputs, outputs, [this, &changes](size_t submission) { submit_plainly(submission, changes.meanwhile); },
      &changes);
}

Tensors Runner::run(const Tensors& inputs) {
  Tensors outputs;
  run(inputs, outputs);
  if (!overflowed_.empty()) invalid("'{}' is too large for a half", overflowed_[0]);
  return outputs;
}

std::optional<double> Runner::gpu_ms() const {
  if (gpu_ == nullptr || !gpu_->info().timestamps) return std::nullopt;
  return last_ms();
}

double Runner::last_ms() const {
  double ms = 0;
  for (const std::list<Recording>& recent : recordings_)
    ms += recent.empty() ? 0 : sum(recent.front().commands.intervals_ms());
  return ms;
}

Profile Runner::profile(const Tensors& inputs, size_t runs) {
  if (gpu_ == nullptr || !gpu_->info().timestamps) {
    fail(ErrorKind::usage, "timing each kernel needs a Vulkan device with timestamps");
  }
  std::vector<Commands> timed;
  for (const Submission& submission : executable_.submissions) timed.push_back(record(submission, {}, true));
  std::vector<std::vector<double>> step_samples;
  std::vector<double> plain_samples;
  Tensors outputs;
  for (size_t i = 0; i < runs; ++i) {  // in turn, so that both kinds see the same clock speeds
    run(inputs, outputs);
    plain_samples.push_back(last_ms());
    execute(inputs, outputs, [&](size_t submission) { timed[submission].run(); });
    std::vector<double> intervals;
    for (const Commands& commands : timed)
      std::ranges::copy(commands.intervals_ms(), std::back_inserter(intervals));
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
