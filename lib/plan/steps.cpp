#include "plan/steps.hpp"

#include <algorithm>

#include "graph/schema.hpp"
#include "kernels/prologue.hpp"
#include "kernels/views.hpp"
#include "plan/describe.hpp"

namespace vkfuse {
namespace {

// Bounds on what one kernel inlines, which keep its code small and planning linear.
constexpr size_t kMostRecipeNodes = 24;
constexpr size_t kMostInputs = 24;

// Views and elementwise work are not stored at once. Each reader either computes such a value as it loads, or
// has it stored then, for itself and for later readers.
class Drafter {
 public:
  Drafter(const Graph& graph, const Partition& partition, const PrecisionPlan& precision,
          const Capabilities& capabilities, const PlanOptions& options)
      : graph_(graph),
        partition_(partition),
        precision_(precision),
        capabilities_(capabilities),
        options_(options) {}

  std::vector<Draft> run() {
    for (const Unit& unit : partition_.units) {
      if (!unit.on_gpu()) continue;
      stage_ = unit.stage;
      Task task = task_of(unit.nodes, unit.outputs);
      for (const std::string& input : unit.inputs) absorb(task, input);
      if (can_wait(unit, task)) {
        waiting_[unit.outputs[0]] = std::move(task.nodes);
      } else {
        emit(task, unit.nodes);
      }
    }
    return std::move(drafts_);
  }

 private:
  const std::vector<size_t>& readers_of(const std::string& value) const {
    static const std::vector<size_t> none;
    const auto found = partition_.gpu_readers.find(value);
    return found == partition_.gpu_readers.end() ? none : found->second;
  }

  Task task_of(std::vector<Node> nodes, const Names& outputs) const {
    Task task{&graph_, &capabilities_, std::move(nodes)};
    for (const std::string& value : outputs) {
      if (!readers_of(value).empty()) task.results.push_back({value, precision_.storage_of(value)});
      if (partition_.host_reads.contains(value))
        task.results.push_back({value, word_storage(graph_.type_of(value).dtype), true});
    }
    for (const size_t reader : readers_of(outputs[0])) {
      if (!task.wanted_axis)
        task.wanted_axis = wanted_axis(partition_.units[reader].nodes[0], outputs[0], graph_);
    }
    for (const Node* anchor : task.anchors()) task.halves = precision_.takes_halves(*anchor);
    return task;
  }

  bool can_wait(const Unit& unit, const Task& task) const {
    const std::string& value = unit.outputs[0];
    const bool free = std::all_of(task.nodes.begin(), task.nodes.end(),
                                  [&](const Node& node) { return moves_indices(node, graph_); });
    return options_.fuse && unit.outputs.size() == 1 && task.anchors().empty() &&
           task.nodes.size() <= kMostRecipeNodes && !partition_.host_reads.contains(value) &&
           (free || readers_of(value).size() == 1);
  }

  // What is not stored by a kernel comes from the host, dense.
  void find_inputs(Task& task) const {
    task.inputs.clear();
    for (const std::string& value : outside_inputs(task.nodes, graph_)) {
      const TensorType& type = graph_.type_of(value);
      const auto stored = layouts_.find(value);
      task.inputs[value] = stored != layouts_.end() ? stored->second : Layout{type, word_storage(type.dtype)};
    }
  }

  void absorb(Task& task, const std::string& value) {
    const auto waiting = waiting_.find(value);
    if (waiting == waiting_.end()) return;
    const std::vector<Node>& recipe = waiting->second;
    Task merged = task;
    std::erase_if(merged.nodes, [&](const Node& node) {
      return std::any_of(recipe.begin(), recipe.end(),
                         [&](const Node& same) { return same.outputs == node.outputs; });
    });
    merged.nodes.insert(merged.nodes.begin(), recipe.begin(), recipe.end());
    find_inputs(merged);
    if (merged.inputs.size() <= kMostInputs && merged.nodes.size() <= 8 * kMostRecipeNodes &&
        worth_inlining(merged, value, recipe)) {
      task = std::move(merged);
      return;
    }
    Task alone = task_of(recipe, {value});
    emit(alone, recipe);
    waiting_.erase(waiting);
  }

  void emit(Task& task, const std::vector<Node>& own_nodes) {
    find_inputs(task);
    Draft draft{describe_step(task), {}, stage_};
    const std::vector<Candidate> candidates = candidates_for(task);
    const auto choice = options_.choices.find(draft.step.key);
    const Candidate* chosen = &candidates.at(0);
    for (const Candidate& candidate : candidates) {
      draft.step.candidates.push_back(candidate.name);
      if (choice != options_.choices.end() && choice->second == candidate.name) chosen = &candidate;
    }
    draft.step.variant = chosen->name;
    draft.kernel = generate(task, *chosen);
    for (const Operand& operand : draft.kernel.operands) {
      if (operand.role == Operand::Role::output && !operand.for_host)
        layouts_[operand.value] = operand.layout;
    }
    for (const auto& [value, layout] : task.inputs) draft.step.inputs.push_back({value, layout});
    for (const Node& node : own_nodes) draft.own_nodes.push_back(node.outputs[0]);
    drafts_.push_back(std::move(draft));
  }

  const Graph& graph_;
  const Partition& partition_;
  const PrecisionPlan& precision_;
  const Capabilities& capabilities_;
  const PlanOptions& options_;
  std::unordered_map<std::string, std::vector<Node>> waiting_;
  std::unordered_map<std::string, Layout> layouts_;
  std::vector<Draft> drafts_;
  size_t stage_ = 0;
};

}  // namespace

std::vector<Draft> draft_steps(const Graph& graph, const Partition& partition, const PrecisionPlan& precision,
                               const Capabilities& capabilities, const PlanOptions& options) {
  return Drafter(graph, partition, precision, capabilities, options).run();
}

}  // namespace vkfuse
