#include "tune/trials.hpp"

#include <algorithm>
#include <future>
#include <thread>

#include "base/threads.hpp"
#include "base/timing.hpp"

namespace vkfuse {
namespace {

constexpr double kSamplingMs = 6;
constexpr double kMostWaitMs = 200;
constexpr double kSteady = 1.03;
constexpr uint64_t kMostAtOnce = 8;

}  // namespace

Trials::Trials(const Target& target, const Planner& planner, const Tensors& inputs,
               const PlanOptions& baseline)
    : target_(&target),
      planner_(&planner),
      capabilities_(target.capabilities()),
      inputs_(&inputs),
      baseline_(target, planner.graph(), planner.plan(capabilities_, baseline)) {
  const Plan& plan = baseline_.plan();
  if (plan.steps().empty()) return;
  // The clock has dropped while the baseline was built, and its first times would count against its variants.
  constexpr double kWakingMs = 350;
  for (const Interval waking; !capabilities_.software && Interval(waking).stop().ms() < kWakingMs;)
    time_once(baseline_);
  runs_ = static_cast<size_t>(std::clamp(kSamplingMs / baseline_.profile(inputs, 2).gpu_ms, 3.0, 21.0));
  const Profile profile = baseline_.profile(inputs, runs_);
  best_ms_ = profile.gpu_ms;
  overhead_ms_ = std::max(0.0, profile.overhead_ms()) / static_cast<double>(plan.steps().size());
  const uint64_t bytes = plan.bytes_of(BufferRole::arena) + plan.bytes_of(BufferRole::weights) + 1;
  at_once_ = std::clamp<uint64_t>(
      std::min<uint64_t>(target.gpu()->info().memory_bytes / 8 / bytes, core_count() / 2), 1, kMostAtOnce);
}

std::vector<std::unique_ptr<LoadedPlan>> Trials::build(std::span<const PlanOptions> options) {
  std::vector<Plan> plans(options.size());
  parallel_for(plans.size(), [&](size_t i) { plans[i] = planner_->plan(capabilities_, options[i]); });
  // All the shaders together, since the plans share most of them.
  std::map<std::string_view, const Shader*> distinct;
  for (const Plan& plan : plans) {
    for (const Shader& shader : plan.shaders) distinct.emplace(shader.source, &shader);
  }
  std::vector<Shader> shaders;
  shaders.reserve(distinct.size());
  for (const auto& [source, shader] : distinct) shaders.push_back(*shader);
  target_->gpu()->pipelines(target_->compile(shaders));
  std::vector<std::unique_ptr<LoadedPlan>> runners(plans.size());
  parallel_for(plans.size(), [&](size_t i) {
    runners[i] = std::make_unique<LoadedPlan>(*target_, planner_->graph(), std::move(plans[i]));
  });
  return runners;
}

void Trials::for_each(const std::vector<PlanOptions>& plans, const std::function<void(LoadedPlan&)>& use) {
  for (size_t first = 0; first < plans.size(); first += at_once_) {
    const auto some = std::span(plans).subspan(first, std::min(at_once_, plans.size() - first));
    auto building = in_background([&] { return build(some); });
    while (!capabilities_.software && !is_ready(building)) time_once(baseline_);
    for (const std::unique_ptr<LoadedPlan>& runner : building.get()) {
      use(*runner);
      if (target_->gpu()->weights().bytes() > target_->gpu()->info().memory_bytes / 4) packings_.clear();
      for (const WeightStore::Held& weight : runner->weights()) packings_.insert(weight.buffer);
    }
  }
}

double Trials::time_once(LoadedPlan& runner) {
  runner.run(*inputs_, outputs_);
  return runner.gpu_ms().value_or(0);
}

double Trials::slowdown() {
  if (capabilities_.software) return 1;
  const Interval waiting;
  while (true) {
    const double ms = median({time_once(baseline_), time_once(baseline_), time_once(baseline_)});
    best_ms_ = std::min(best_ms_, ms);
    if (ms <= kSteady * best_ms_) return 1;
    if (Interval(waiting).stop().ms() > kMostWaitMs) return ms / best_ms_;
  }
}

std::vector<double> Trials::time_steps(LoadedPlan& runner) {
  const double factor = slowdown();
  std::vector<double> step_ms = runner.profile(*inputs_, runs_).step_ms;
  for (double& ms : step_ms) ms = ms / factor - overhead_ms_;
  return step_ms;
}

std::pair<double, double> Trials::race(LoadedPlan& runner) {
  slowdown();
  std::vector<double> old_ms;
  std::vector<double> new_ms;
  for (size_t i = 0; i < 3 * runs_; ++i) {
    for (const auto& [timed, samples] : {std::pair{&baseline_, &old_ms}, std::pair{&runner, &new_ms}}) {
      // The first run brings this runner's own weights back into the cache.
      time_once(*timed);
      samples->push_back(time_once(*timed));
    }
  }
  return {median(old_ms), median(new_ms)};
}

}  // namespace vkfuse
