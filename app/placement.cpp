#include "placement.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "session/promotion.hpp"

namespace vkfuse::app {
namespace {

size_t count_conversions(const Plan& plan) {
  const std::vector<const Step*> steps = plan.steps();
  return std::count_if(steps.begin(), steps.end(), [](const Step* step) { return step->conversion; });
}

}  // namespace

void announce_device(const Arguments& arguments, const Target& target, Console& console) {
  const Gpu* gpu = target.gpu();
  if (gpu == nullptr) {
    if (precision_of(arguments.options) == Precision::fp16)
      console.warn("the reference interpreter ignores --precision");
    return;
  }
  console.detail(
      fmt::format("device: {}, driver {}, Vulkan {}", gpu->info().name, gpu->info().driver, gpu->info().api));
  if (gpu->info().capabilities.software && !arguments.options.has("device")) {
    console.note(fmt::format("found no GPU, so using the software device {}", gpu->info().name));
  }
}

Placement place(const Arguments& arguments, const Graph& optimized, const Target* target,
                const Tensors* inputs) {
  Placement placement;
  if (target == nullptr) {
    const Capabilities capabilities = limited(desktop_capabilities(), arguments.options);

    placement = {fmt::format("the {} profile", capabilities.name),
                 make_plan(optimized, capabilities, planning_for(arguments.options).options)};
  } else if (target->gpu() == nullptr) {
    placement = {describe_device(*target), cpu_plan(optimized)};
  } else {
    PlanOptions options = target->planning(arguments.options).options;
    if (inputs) options = settled(*target, optimized, options, *inputs);
    placement = {describe_device(*target), make_plan(optimized, target->capabilities(), options)};
  }
  check_placement(placement.plan, arguments.options);
  return placement;
}

void tell_of_promotions(const Arguments& arguments, const Names& promoted, Console& console) {
  if (promoted.empty()) return;
  console.note(
      fmt::format("halves overflowed, so these are now in fp32: {}\n  to start that way, save the model "
                  "with: vkfuse optimize {} --precision fp16 --tolerance 0.02 --input ...",
                  abridge(promoted, 5), shell_quoted(arguments.model)));
}

std::string summarize(const Plan& plan) {
  return fmt::format(
      "{} ({}), {}, arena {}, weights {}", count_of(plan.dispatch_count(), "dispatch"),
      count_of(count_conversions(plan), "conversion"), count_of(plan.cpu_node_count(), "CPU node"),
      format_bytes(plan.bytes_of(BufferRole::arena)), format_bytes(plan.bytes_of(BufferRole::weights)));
}

void add_plan_fields(Json::Fields& fields, const Plan& plan, const Gpu* gpu) {
  fields.insert(fields.end(),
                {{"dispatches", plan.dispatch_count()},
                 {"conversions", count_conversions(plan)},
                 {"cpu_nodes", plan.cpu_node_count()},
                 {"arena_bytes", plan.bytes_of(BufferRole::arena)},
                 {"live_bytes", plan.live_bytes},
                 {"weight_bytes", gpu ? gpu->weights().bytes() : plan.bytes_of(BufferRole::weights)}});
}

}  // namespace vkfuse::app
