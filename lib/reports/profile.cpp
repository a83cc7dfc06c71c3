#include "reports/profile.hpp"

namespace vkfuse {
namespace {

constexpr size_t kGpuRuns = 25;
constexpr size_t kSoftwareRuns = 3;

}  // namespace

Profile time_kernels(const Target& target, LoadedPlan& runner, const Tensors& inputs, size_t least_runs) {
  const bool software = target.gpu() != nullptr && target.gpu()->info().capabilities.software;
  return runner.profile(inputs, std::max(least_runs, software ? kSoftwareRuns : kGpuRuns));
}

Profile time_kernels(const Target& target, const Work& work, size_t least_runs) {
  Profile whole;
  for (const Work::Part& part : work.parts) {
    const Profile own = time_kernels(target, part.model->runner(), part.fed, least_runs);
    whole.step_ms.insert(whole.step_ms.end(), own.step_ms.begin(), own.step_ms.end());
    whole.gpu_ms += own.gpu_ms;
  }
  return whole;
}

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

Json profile_json(const Plan& plan, const Profile& profile) {
  std::vector<Json> kernels;
  for (const KernelTime& time : kernel_times(plan, profile)) kernels.push_back(to_json(time));
  return Json::object(
      {{"gpu_ms", profile.gpu_ms}, {"overhead_ms", profile.overhead_ms()}, {"kernels", kernels}});
}

}  // namespace vkfuse
