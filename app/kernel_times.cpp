#include "kernel_times.hpp"

#include <algorithm>

namespace vkfuse::app {
namespace {

constexpr size_t kGpuRuns = 25;
constexpr size_t kSoftwareRuns = 3;

struct KernelTime {
  std::string name;
  std::string variant;
  Names nodes;
  double ms = 0;
  double share = 0;
  double gflops = 0;  // a second
  double gbytes = 0;  // a second
};

std::vector<KernelTime> kernel_times(const Plan& plan, const Profile& profile) {
  const std::vector<const Step*> steps = plan.steps();
  const auto ratio = [](double amount, double per) { return per > 0 ? amount / per : 0; };
  const double total_ms = profile.gpu_ms + profile.overhead_ms();
  std::vector<KernelTime> times;
  for (size_t i = 0; i < profile.step_ms.size(); ++i) {
    const Step& step = *steps[i];
    const double ms = profile.step_ms[i];
    times.push_back({plan.shaders[step.shader].name, step.variant.name, sources_of(step), ms,
                     ratio(ms, total_ms), ratio(step.flops, ms * 1e6), ratio(step.bytes, ms * 1e6)});
  }
  return times;
}

Json to_json(const KernelTime& time) {
  return Json::object({{"name", time.name},
                       {"variant", time.variant},
                       {"nodes", time.nodes},
                       {"ms", time.ms},
                       {"share", time.share},
                       {"gflop_per_s", time.gflops},
                       {"gb_per_s", time.gbytes}});
}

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

Profile time_kernels(const Arguments& arguments, const Target& target, LoadedPlan& runner,
                     const Tensors& inputs) {
  const bool software = target.gpu() != nullptr && target.gpu()->info().capabilities.software;
  return runner.profile(inputs, std::max(arguments.repeat, software ? kSoftwareRuns : kGpuRuns));
}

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

Json profile_json(const Plan& plan, const Profile& profile) {
  std::vector<Json> kernels;
  for (const KernelTime& time : kernel_times(plan, profile)) kernels.push_back(to_json(time));
  return Json::object(
      {{"gpu_ms", profile.gpu_ms}, {"overhead_ms", profile.overhead_ms()}, {"kernels", kernels}});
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
