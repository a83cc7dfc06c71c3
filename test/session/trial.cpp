#include "trial.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "compiler/glsl.hpp"
#include "compiler/tuning_file.hpp"
#include "formats/model_file.hpp"
#include "formats/tensor_file.hpp"
#include "oracle.hpp"
#include "passes/pipeline.hpp"
#include "session/loaded_plan.hpp"
#include "session/promotion.hpp"
#include "tune/merge_choice.hpp"

namespace vkfuse {
namespace {

Capabilities capabilities_for(Limits limits, Capabilities offered) {
  switch (limits) {
    case Limits::device: break;
    case Limits::large_gpu:
      offered.software = false;
      offered.compute_units = 132;
      break;
    case Limits::minimal: return {};
    case Limits::cramped: return {.max_groups = 64, .max_buffer_bytes = 1 << 16};
  }
  return offered;
}

// A variant's rank depends on its name alone, so a kernel keeps its variant while the graph around it
// shrinks.
Plan plan_for(const Graph& graph, const Capabilities& capabilities, const Trial& trial,
              const Promotions& promoted = {}) {
  PlanOptions options{.precision = trial.precision,
                      .fuse = trial.fuse,
                      .merging = trial.merging,
                      .promoted = promoted,
                      .least_halves = 0};
  Plan plan = make_plan(graph, capabilities, options);
  if (trial.variants == 0) return plan;
  const auto rank = [&](const Variant& variant) {
    return Random(trial.variants ^ stable_hash(variant.name)).next();
  };
  options.choices = choices_of(plan);
  for (const Step* step : plan.steps()) {
    options.choices[step->key] = std::ranges::min(step->candidates, {}, rank).name;
  }
  return make_plan(graph, capabilities, options);
}

void check_limits(const Plan& plan, const Capabilities& can) {
  for (const Step* step : plan.steps()) {
    const auto fits = [&](const Region& region) {
      return region.bytes <= can.max_buffer_bytes && region.offset % can.offset_alignment == 0;
    };
    const auto is_too_wide = [&](const Round& round) {
      return std::ranges::max(round.grid()) > can.max_groups;
    };
    const Shader& shader = plan.shaders[step->shader];
    if (step->bindings.size() > can.max_bindings || std::ranges::any_of(step->rounds, is_too_wide) ||
        !std::ranges::all_of(step->bindings, fits) || (shader.matrix && !can.matrix) ||
        (shader.subgroup_size != 0 && can.subgroup_size == 0)) {
      invalid("kernel {} ({}) exceeds the limits", shader.name, step->variant.name);
    }
  }
}

void check(const Target& gpu, const Sample& sample, const Trial& trial, Promotions promoted = {}) {
  Graph graph = sample.graph;
  optimize(graph, {.fuse = trial.fuse});
  Capabilities capabilities = capabilities_for(trial.limits, gpu.capabilities());
  if (sample.extremes != Extremes::none) capabilities.preserves_nan = gpu.capabilities().preserves_nan;
  Plan plan = plan_for(graph, capabilities, trial, promoted);
  check_limits(plan, capabilities);
  for (Shader& shader : plan.shaders) {  // compiling takes nearly all of this test's time
    if (gpu.capabilities().software) shader.source = without_unrolling(shader.source);
  }
  LoadedPlan session(gpu, graph, std::move(plan), {.poison = true});
  Tensors first;
  session.run(sample.inputs, first);
  if (!session.overflowed().empty()) {
    promote(promoted, session.overflowed(), 0);
    return check(gpu, sample, trial, promoted);
  }
  const Tensors observed =
      session.observe(sample.inputs, [&](const Step& step, const Tensors& inputs, const Tensors& outputs) {
        if (const auto wrong = find_wrong_value(graph, step.nodes, inputs, outputs, trial.precision)) {
          invalid("kernel {} ({}): {}", session.plan().shaders[step.shader].name, step.variant.name, *wrong);
        }
      });
  const Tensors outputs = session.run(sample.inputs);
  if (outputs != observed) invalid("the recorded run differs from the one that waits after each kernel");
  if (const auto wrong =
          find_wrong_value(sample.graph, sample.graph.nodes, sample.inputs, outputs, trial.precision)) {
    invalid("every kernel is right, but the output {}", *wrong);
  }
}

}  // namespace

Trial random_trial(Random& random, bool fuse) {
  using enum Limits;
  return {random.one_of({Precision::fp32, Precision::fp16}), fuse,
          random.one_of({device, device, large_gpu, large_gpu, large_gpu, minimal, minimal, cramped}),
          random.one_of({Merging::predicted, Merging::never, Merging::always, Merging::always}),
          random.one_in(4) ? 0 : random.next()};
}

std::string to_string(const Trial& trial) {
  constexpr std::array kLimits{"the device's", "a large GPU's", "minimal", "cramped"};
  constexpr std::array kMerging{"as predicted", "never", "if plausible", "always"};
  return fmt::format("{}, {}, {} limits, merging {}, {} variants", name_of(trial.precision),
                     trial.fuse ? "fused" : "unfused", kLimits.at(static_cast<size_t>(trial.limits)),
                     kMerging.at(static_cast<size_t>(trial.merging)),
                     trial.variants != 0 ? "random" : "the usual");
}

std::optional<std::string> find_fault(const Target& gpu, const Sample& sample, const Trial& trial) {
  try {
    check(gpu, sample, trial);
    return std::nullopt;
  } catch (const std::exception& error) {
    return error.what();
  }
}

std::string save_trial(const Target& gpu, const Sample& sample, const Trial& trial,
                       const std::filesystem::path& folder) {
  std::filesystem::remove_all(folder);
  write_model(sample.graph, folder / "graph.json");
  std::string command = fmt::format("cd {} && vkfuse verify graph.json --precision {}{}{}", folder.string(),
                                    name_of(trial.precision), trial.fuse ? "" : " --no-fuse",
                                    trial.limits >= Limits::minimal ? " --limits minimal" : "");
  for (const auto& [name, tensor] : sample.inputs) {
    write_npy(tensor, folder / (name + ".npy"));
    command += fmt::format(" --input {0}={0}.npy", name);
  }
  try {
    Graph graph = sample.graph;
    optimize(graph, {.fuse = trial.fuse});
    const Plan plan = plan_for(graph, capabilities_for(trial.limits, gpu.capabilities()), trial);
    add_to_tuning(folder / "tuning.json", gpu.gpu()->info(), choices_of(plan), false);
    return command + " --tuning tuning.json";
  } catch (const std::exception&) {
    return command;  // the fault comes before the plan
  }
}

}  // namespace vkfuse
