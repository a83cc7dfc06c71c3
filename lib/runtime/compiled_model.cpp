#include "runtime/compiled_model.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "runtime/pack_ahead.hpp"
#include "runtime/tuning_file.hpp"

namespace vkfuse {

Planning planning_for(const CompileOptions& options) {
  Planning planning{.options = {.precision = options.precision, .fuse = options.passes.fuse}};
  if (options.tuning.empty() || options.tuning == "none") return planning;
  planning.options.choices = read_tuning(options.tuning).choices;
  planning.tuning_file = options.tuning;
  return planning;
}

Planning planning_for(const Target& target, const CompileOptions& options) {
  Planning planning = planning_for(options);
  const std::filesystem::path& cache = target.options().cache_dir;
  if (!options.tuning.empty() || cache.empty() || !target.info()) return planning;
  planning.tuning_file = cached_tuning_path(cache, *target.info());
  planning.options.choices = read_cached_tuning(*planning.tuning_file);
  return planning;
}

Names describe_cpu_nodes(const Plan& plan) {
  Names lines;
  for (const Stage& stage : plan.stages) {
    for (const CpuNode& cpu : stage.cpu_nodes) lines.push_back(describe(cpu.node) + ": " + cpu.reason);
  }
  return lines;
}

void require_gpu(const Plan& plan) {
  if (plan.cpu_node_count() == 0) return;
  unsupported("the GPU is required, but these would run on the CPU:\n  {}",
              join(describe_cpu_nodes(plan), "\n  "));
}

CompiledModel::CompiledModel(Graph graph, const Target& target, const CompileOptions& options)
    : graph_(std::move(graph)) {
  if (target.options().is_cpu() && options.require_gpu)
    fail(ErrorKind::usage, "the GPU is required, but the device is the CPU");
  if (!target.options().is_cpu()) optimize(graph_, options.passes);
  optimizing_.stop();
  const bool on_device = target.info().has_value();
  planning_ = {};
  Plan plan = on_device ? plan_for_device(target, options) : cpu_plan(graph_);
  if (options.require_gpu) require_gpu(plan);
  pack_ahead(plan.weights, [&] { return target.is_opening(); });
  planning_.stop();
  Gpu* gpu = target.gpu();
  compiling_ = {};
  session_.emplace(gpu, graph_, std::move(plan));
  compiling_.stop();
}

Plan CompiledModel::plan_for_device(const Target& target, const CompileOptions& options) {
  const Planning planning = planning_for(target, options);
  Plan plan = make_plan(graph_, target.capabilities(), planning.options);
  const auto is_tuned = [&](const Step* step) { return planning.options.choices.contains(step->key); };
  if (std::ranges::any_of(plan.steps(), is_tuned)) tuning_file_ = planning.tuning_file;
  if (tuning_file_) stale_tuning_ = stale_choices(plan, planning.options.choices);
  return plan;
}

}  // namespace vkfuse
