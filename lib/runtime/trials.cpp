#include "runtime/trials.hpp"

#include <algorithm>
#include <future>
#include <thread>

#include "base/parallel.hpp"
#include "runtime/timing.hpp"

namespace vkfuse {
namespace {

constexpr double kSamplingMs = 6;
constexpr double kMostWaitMs = 200;
constexpr double kSteady = 1.03;
constexpr uint64_t kMostAtOnce = 6;

}  // namespace

Trials::Trials(Gpu& gpu, const Graph& graph, const Capabilities& capabilities, const Tensors& inputs,
               const PlanOptions& baseline)
    : gpu_(&gpu),
      graph_(&graph),
      capabilities_(&capabilities),
      inputs_(&inputs),
      baseline_(&gpu, graph, make_plan(graph, capabilities, baseline)) {
  const Plan& plan = baseline_.plan();
  if (plan.steps().empty()) return;
  runs_ = static_cast<size_t>(std::clamp(kSamplingMs / baseline_.profile(inputs, 2).gpu_ms, 3.0, 21.0));
  const Profile profile = baseline_.profile(inputs, runs_);
  best_ms_ = profile.gpu_ms;
  overhead_ms_ = std::max(0.0, profile.overhead_ms()) / static_cast<double>(plan.steps().size());
  const uint64_t bytes = plan.bytes_of(BufferRole::arena) + plan.bytes_of(BufferRole::weights) + 1;
  at_once_ = std::clamp<uint64_t>(
      std::min<uint64_t>(gpu.info().memory_bytes / 8 / bytes, std::thread::hardware_concurrency() / 2), 1,
      kMostAtOnce);
}

std::vector<std::unique_ptr<Session>> Trials::build(std::span<const PlanOptions> options) {
  std::vector<Plan> plans(options.size());
  parallel_for(plans.size(), [&](size_t i) { plans[i] = make_plan(*graph_, *capabilities_, options[i]); });
  std::vector<Shader> shaders;
  for (const Plan& plan : plans) shaders.insert(shaders.end(), plan.shaders.begin(), plan.shaders.end());
  gpu_->precompile(shaders);
  std::vector<std::future<std::unique_ptr<Session>>> loading;
  for (Plan& plan : plans) {
    loading.push_back(std::async(std::launch::async,
                                 [&] { return std::make_unique<Session>(gpu_, *graph_, std::move(plan)); }));
  }
  std::vector<std::unique_ptr<Session>> sessions;
  for (auto& session : loading) sessions.push_back(session.get());
  return sessions;
}

void Trials::for_each(const std::vector<PlanOptions>& plans, const std::function<void(Session&)>& use) {
  for (size_t first = 0; first < plans.size(); first += at_once_) {
    const auto some = std::span(plans).subspan(first, std::min(at_once_, plans.size() - first));
    auto building = std::async(std::launch::async, [&] { return build(some); });
    while (!capabilities_->software &&
           building.wait_for(std::chrono::seconds(0)) != std::future_status::ready)
      time_once(baseline_);
    for (const std::unique_ptr<Session>& session : building.get()) use(*session);
  }
}

double Trials::time_once(Session& session) {
  session.run(*inputs_, outputs_);
  return session.gpu_ms().value_or(0);
}

double Trials::slowdown() {
  if (capabilities_->software) return 1;
  const Interval waiting;
  while (true) {
    const double ms = median({time_once(baseline_), time_once(baseline_), time_once(baseline_)});
    best_ms_ = std::min(best_ms_, ms);
    if (ms <= kSteady * best_ms_) return 1;
    if (Interval(waiting).stop().ms() > kMostWaitMs) return ms / best_ms_;
  }
}

std::vector<double> Trials::time_steps(Session& session) {
  const double factor = slowdown();
  std::vector<double> step_ms = session.profile(*inputs_, runs_).step_ms;
  for (double& ms : step_ms) ms = ms / factor - overhead_ms_;
  return step_ms;
}

std::pair<double, double> Trials::race(Session& session) {
  slowdown();
  std::vector<double> old_ms;
  std::vector<double> new_ms;
  for (size_t i = 0; i < 3 * runs_; ++i) {
    for (const auto& [runner, samples] : {std::pair{&baseline_, &old_ms}, std::pair{&session, &new_ms}}) {
      // The first run brings this session's own weights back into the cache.
      time_once(*runner);
      samples->push_back(time_once(*runner));
    }
  }
  return {median(old_ms), median(new_ms)};
}

}  // namespace vkfuse
