#pragma once

#include "arguments.hpp"

// Timing the runs of `run`, and what it then says of the device, the plan and the times.

namespace vkfuse::app {

// Runs sessions as --warmup and --repeat say, and keeps the times.
class TimedRuns {
 public:
  explicit TimedRuns(const Arguments& arguments)
      : warmup_(arguments.warmup.value_or(arguments.repeat > 1 ? 1 : 0)),
        repeat_(arguments.repeat),
        interval_(arguments.interval_ms) {}

  // The outputs hold until the next call.
  const Tensors& run(Session& session, const Tensors& given);

  // Of the last call that succeeded.
  bool has_run() const { return !wall_ms_.empty(); }
  const Work& work() const { return work_; }
  const Interval& last_run() const { return last_run_; }

  const std::vector<double>& wall_ms() const { return wall_ms_; }
  const std::vector<double>& gpu_ms() const { return gpu_ms_; }

 private:
  size_t warmup_;
  size_t repeat_;
  std::chrono::duration<double, std::milli> interval_;
  size_t compilations_ = 0;
  Work work_;
  Tensors outputs_;
  std::vector<double> wall_ms_;
  std::vector<double> gpu_ms_;
  Interval last_run_;
};

// Says which device it is, and warns of CPU nodes and of tuning that does not apply.
void announce_model(const Arguments& arguments, const Target& target, const Work& work, Console& console);

struct RunFacts {
  Interval loading;
  const Session* session = nullptr;
  bool random_inputs = false;
};

// Writes the trace, and prints the summary and the profile unless the report is in JSON. Returns the report,
// without its outputs.
Json::Fields finish_report(const Arguments& arguments, const Target& target, const TimedRuns& runs,
                           const RunFacts& facts, Console& console);

}  // namespace vkfuse::app
