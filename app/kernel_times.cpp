#include "kernel_times.hpp"

#include <algorithm>

namespace vkfuse::app {
namespace {

enum Track { kMainThread = 1, kBackground, kDevice };

Json track_name(Track track, const char* name) {
  return Json::object({{"ph", "M"},
                       {"name", "thread_name"},
                       {"pid", 1},
                       {"tid", static_cast<int>(track)},
                       {"args", Json::object({{"name", name}})}});
}

Json slice(Track track, const std::string& name, double begin_ms, double ms, const Json& details) {
  return Json::object({{"ph", "X"},
                       {"name", name},
                       {"cat", track == kDevice ? "kernel" : "host"},
                       {"pid", 1},
                       {"tid", static_cast<int>(track)},
                       {"ts", 1000 * begin_ms},
                       {"dur", 1000 * ms},
                       {"args", details}});
}

}  // namespace

void print_profile(const Plan& plan, const Profile& profile, Console& console) {
  const auto microseconds = [](double ms) { return fmt::format("{:.1f}", 1000 * ms); };
  std::vector<Row> rows{{"#", "kernel", "variant", "us", "share", "GFLOP/s", "GB/s", "nodes"}};
  for (const KernelTime& time : kernel_times(plan, profile)) {
    rows.push_back({std::to_string(rows.size() - 1), time.name, time.variant, microseconds(time.ms),
                    fmt::format("{:.1f}%", 100 * time.share), fmt::format("{:.1f}", time.gflops),
                    fmt::format("{:.1f}", time.gbytes), abridge(time.nodes, 3)});
  }
  rows.push_back({"", "less the overhead of timing each", "", microseconds(-profile.overhead_ms())});
  rows.push_back({"", "total, in an ordinary run", "", microseconds(profile.gpu_ms)});
  console.table(rows, "rllrrrrl");
}

std::string trace_of(const std::vector<Phase>& phases, const Plan& plan, const Profile& profile) {
  std::vector<Json> events{track_name(kMainThread, "host"),
                           track_name(kBackground, "host, in the background"),
                           track_name(kDevice, "device (median of each kernel)")};
  Clock::time_point origin = Clock::time_point::max();
  for (const Phase& phase : phases) origin = std::min(origin, phase.interval.begin);
  double at_ms = 0;
  for (const Phase& phase : phases) {
    at_ms = Interval{origin, phase.interval.begin}.ms();
    events.push_back(slice(phase.background ? kBackground : kMainThread, phase.name, at_ms,
                           phase.interval.ms(), Json::object({})));
  }
  for (const KernelTime& time : kernel_times(plan, profile)) {
    events.push_back(slice(kDevice, time.name, at_ms, time.ms, to_json(time)));
    at_ms += time.ms;
  }
  return Json::object({{"traceEvents", events}, {"displayTimeUnit", "ns"}}).text() + '\n';
}

}  // namespace vkfuse::app
