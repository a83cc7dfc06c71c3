#include "session/compiled_model.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "compiler/tuning_file.hpp"
#include "session/binding.hpp"
#include "session/pack_ahead.hpp"
#include "session/promotion.hpp"
#include "session/spills.hpp"

namespace vkfuse {

CompiledModel::CompiledModel(Graph open, const Tensors& inputs, const Target& target, const Options& options,
                             Promotions promoted)
    : graph_(std::move(open)), promoted_(std::move(promoted)) {
  bind_inputs(graph_, inputs);
  times_.binding.stop();
  if (target.is_cpu() && options.has("require-gpu"))
    fail(ErrorKind::usage, "the GPU is required, but the device is the CPU");
  times_.optimizing = {};
  if (!target.is_cpu()) optimize(graph_, pass_options(options));
  times_.optimizing.stop();
  times_.guessing = {};
  const std::optional<DeviceInfo> expected = target.expected();
  std::optional<Plan> guess;
  try {
    if (expected) guess = plan_for(target.planning(options, expected), expected->capabilities);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the real device will have its say
  }
  times_.guessing.stop();

  const bool on_device = target.info().has_value();
  times_.planning = {};
  const bool is_right =
      guess && expected->id == target.info()->id && expected->capabilities == target.capabilities();
  Plan plan = is_right    ? std::move(*guess)
              : on_device ? plan_for(target.planning(options), target.capabilities())
                          : cpu_plan(graph_);
  check_placement(plan, options);
  if (target.is_opening()) target.compile(plan.shaders);
  pack_ahead(plan, [&] { return target.runs() && target.is_opening(); });
  times_.planning.stop();
  target.gpu();
  times_.loading = {};
  load(std::move(plan), target, options);
  times_.loading.stop();
}

// Pipelines are built while the weights load, since few of them spill.
void CompiledModel::load(Plan plan, const Target& target, const Options& options) {
  auto loaded = std::make_unique<LoadedPlan>(target, graph_, std::move(plan));
  const auto statistics = [&](const Plan& tried) {
    return &tried == &loaded->plan() ? loaded->statistics()
                                     : statistics_of(target.gpu()->pipelines(target.compile(tried.shaders)));
  };
  if (Choices fallbacks =
          fallbacks_for(graph_, target.capabilities(), planned_with_, loaded->plan(), statistics);
      !fallbacks.empty()) {
    target.remember_fallbacks(fallbacks);
    planned_with_.choices.merge(fallbacks);
    loaded.reset();
    plan = make_plan(graph_, target.capabilities(), planned_with_);
    check_placement(plan, options);
    loaded = std::make_unique<LoadedPlan>(target, graph_, std::move(plan));
  }
  runner_ = std::move(loaded);
}

void CompiledModel::widen(const Target& target, const Options& options, size_t round) {
  const Promotions before = promoted_;
  try {
    promote(promoted_, runner_->overflowed(), round);
    Plan plan = plan_for(target.planning(options), target.capabilities());
    check_placement(plan, options);
    load(std::move(plan), target, options);
  } catch (...) {
    promoted_ = before;
    throw;
  }
}

Plan CompiledModel::plan_for(Planning planning, const Capabilities& capabilities) {
  tuning_file_.clear();
  stale_tuning_.clear();
  planning.options.promoted = promoted_;
  planned_with_ = planning.options;
  Plan plan = make_plan(graph_, capabilities, planning.options);
  const auto is_tuned = [&](const Step* step) { return planning.tuned.contains(step->key); };
  if (std::ranges::none_of(plan.steps(), is_tuned)) return plan;
  tuning_file_ = planning.tuning_file;
  stale_tuning_ = stale_choices(plan, planning.tuned);
  return plan;
}

}  // namespace vkfuse
