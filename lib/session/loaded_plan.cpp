#include "session/loaded_plan.hpp"

#include "session/cpu_work.hpp"

namespace vkfuse {
namespace {

Host host_for(const Graph& graph, const Plan& plan) {
  return {[&plan](size_t buffer, std::span<std::byte> memory) { plan.weights.at(buffer).fill(memory); },
          CpuWork(graph, plan)};
}

}  // namespace

LoadedPlan::LoadedPlan(const Target& target, const Graph& graph, Plan plan, const RunnerOptions& options)
    : Runner(target.runs() ? target.gpu() : nullptr, assemble(graph, plan, target.compile(plan.shaders)),
             host_for(graph, plan), options),
      graph_(&graph),
      plan_(std::move(plan)),
      statistics_(statistics_of(
          target.runs() || target.is_cpu() ? pipelines() : target.gpu()->pipelines(executable().shaders))) {
  plan_.weights.clear();  // which may hold copies that were packed ahead
  target.trim_cache();
}

Tensors LoadedPlan::values_of(const std::vector<Placed>& values) {
  Tensors tensors;
  for (const Placed& value : values)
    unpack(inspect(value.region), value.layout, tensors[value.name] = Tensor(value.layout.type));
  return tensors;
}

Tensors LoadedPlan::observe(const Tensors& inputs, const StepObserver& observer,
                            const std::function<bool(const Step&)>& wanted) {
  const std::vector<const Step*> steps = plan_.steps();
  return step_through(inputs, [&](size_t number, const std::function<void()>& dispatch) {
    const Step& step = *steps[number];
    if (wanted && !wanted(step)) return dispatch();
    Tensors before = values_of(step.inputs);
    add_empty_operands(*graph_, step.nodes, before);
    dispatch();
    observer(step, before, values_of(step.outputs));
  });
}

}  // namespace vkfuse
