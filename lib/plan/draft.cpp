#include "plan/draft.hpp"

#include "plan/partition.hpp"

namespace vkfuse {

void find_inputs(Task& task, const Layouts& stored) {
  task.inputs.clear();
  for (const std::string& value : outside_inputs(task.nodes, *task.graph)) {
    const TensorType& type = task.graph->type_of(value);
    const auto found = stored.find(value);
    task.inputs[value] = found != stored.end() ? found->second : Layout{type, word_storage(type.dtype)};
  }
}

std::optional<Draft> draft_of(Task task, Step step, size_t stage, const PlanOptions& options) {
  const std::vector<Candidate> candidates = candidates_for(task);
  if (candidates.empty()) return std::nullopt;
  const auto choice = options.choices.find(step.key);
  const Candidate* chosen = candidates.data();
  for (const Candidate& candidate : candidates) {
    step.candidates.push_back(candidate.name);
    if (choice != options.choices.end() && choice->second == candidate.name) chosen = &candidate;
  }
  step.variant = chosen->name;
  for (const auto& [value, layout] : task.inputs) step.inputs.push_back({value, layout});
  Kernel kernel = generate(task, *chosen);
  const double accesses = chosen->accesses * kernel.read_trips;
  return Draft{std::move(step), std::move(kernel), stage, {}, std::move(task), candidates[0].cost, accesses};
}

}  // namespace vkfuse
