#include "plan/steps.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "graph/schema.hpp"
#include "kernels/prologue.hpp"
#include "kernels/views.hpp"
#include "plan/describe.hpp"

namespace vkfuse {
namespace {

// Bounds on what one kernel inlines, which keep its code small and planning linear.
constexpr size_t kMostRecipeNodes = 24;
constexpr size_t kMostInputs = 24;
constexpr ptrdiff_t kMostLookedBack = 4;

// Of a merged kernel's predicted time to that of its parts.
double tolerated_ratio(Merging merging) {
  if (merging == Merging::predicted) return 1;
  if (merging == Merging::plausible) return 1.5;
  return merging == Merging::always ? HUGE_VAL : 0;
}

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

  Drafts run() {
    for (const Unit& unit : partition_.units) {
      if (!unit.on_gpu()) continue;
      stage_ = unit.stage;
      if (is_free_concat(unit)) continue;
      Task task = task_of(unit.nodes, unit.outputs);
      for (const std::string& input : unit.inputs) absorb(task, input);
      find_inputs(task);
      if (can_wait(unit, task)) {
        waiting_[unit.outputs[0]] = std::move(task.nodes);
      } else {
        emit(task, unit.nodes, &unit);
      }
    }
    return {std::move(drafts_), std::move(bundles_)};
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

  bool is_free_concat(const Unit& unit) {
    const Node& node = unit.nodes[0];
    if (!options_.fuse || unit.nodes.size() > 1 || node.op != "concat" ||
        partition_.host_reads.contains(node.outputs[0]))
      return false;
    const std::optional<Layout> layout = bundles_.join(node, graph_, layouts_, capabilities_);
    if (layout) layouts_[node.outputs[0]] = *layout;
    return layout.has_value();
  }

  bool can_wait(const Unit& unit, const Task& task) const {
    const std::string& value = unit.outputs[0];
    const bool free = std::all_of(task.nodes.begin(), task.nodes.end(),
                                  [&](const Node& node) { return moves_indices(node, graph_); });
    return options_.fuse && unit.outputs.size() == 1 && task.anchors().empty() &&
           task.nodes.size() <= kMostRecipeNodes && !partition_.host_reads.contains(value) &&
           (free || readers_of(value).size() == 1) && is_short_to_read(task, value);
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
    find_inputs(alone);
    emit(alone, recipe);
    waiting_.erase(waiting);
  }

  // Its code, by the variant that the choices or else the heuristic pick. Empty if no kernel takes the task.
  std::optional<Draft> draft_of(Task task, Step step) const {
    const std::vector<Candidate> candidates = candidates_for(task);
    if (candidates.empty()) return std::nullopt;
    const auto choice = options_.choices.find(step.key);
    const Candidate* chosen = candidates.data();
    for (const Candidate& candidate : candidates) {
      step.candidates.push_back(candidate.name);
      if (choice != options_.choices.end() && choice->second == candidate.name) chosen = &candidate;
    }
    step.variant = chosen->name;
    for (const auto& [value, layout] : task.inputs) step.inputs.push_back({value, layout});
    Kernel kernel = generate(task, *chosen);
    return Draft{std::move(step), std::move(kernel), stage_, {}, std::move(task), candidates[0].cost};
  }

  // Whether the one use of a value is the unit, directly or through work that waits.
  bool only_feeds(const std::string& value, const Unit& unit) const {
    for (const std::string* at = &value; readers_of(*at).size() == 1;) {
      const Unit& reader = partition_.units[readers_of(*at)[0]];
      if (&reader == &unit) return true;
      at = reader.outputs.data();
      if (!waiting_.contains(*at)) return false;
    }
    return false;
  }

  // Both tasks in one, if their anchors agree on the precision.
  std::optional<Task> joined(const Task& earlier, const Task& later, const Unit& unit) const {
    if (earlier.anchors().empty() ||
        (earlier.halves != later.halves && later.anchors()[0]->op != "reduce_mean"))
      return std::nullopt;
    Task task = earlier;
    std::copy_if(later.nodes.begin(), later.nodes.end(), std::back_inserter(task.nodes),
                 [&](const Node& node) { return !earlier.producer(node.outputs[0]); });
    std::erase_if(task.results,
                  [&](const Result& result) { return !result.dense && only_feeds(result.name, unit); });
    task.results.insert(task.results.begin(), later.results.begin(), later.results.end());
    find_inputs(task);
    return task.inputs.size() <= kMostInputs ? std::optional(std::move(task)) : std::nullopt;
  }

  // Whether a draft feeds the task, and nothing has read its results yet, so that it can move here.
  bool can_join(std::vector<Draft>::const_iterator draft, const Task& task) const {
    const auto reads_it = [&](const Task& reader) {
      return std::any_of(draft->task.results.begin(), draft->task.results.end(),
                         [&](const Result& result) { return reader.inputs.contains(result.name); });
    };
    const auto is_bundled = [&](const Result& result) { return bundles_.place_of(result.name) != nullptr; };
    return draft->stage == stage_ && reads_it(task) &&
           std::none_of(draft->task.results.begin(), draft->task.results.end(), is_bundled) &&
           std::none_of(draft + 1, drafts_.end(), [&](const Draft& later) { return reads_it(later.task); });
  }

  // Both drafts as one, if a kernel takes that and it is chosen. A merge that is declined is noted in
  // `draft`.
  std::optional<Draft> merged(const Draft& feeder, Draft& draft, const Unit& unit) const {
    const std::optional<Task> task = joined(feeder.task, draft.task, unit);
    if (!task) return std::nullopt;
    const Step step = describe_step(*task);
    const auto choice = options_.choices.find(step.key);
    const bool chosen = choice != options_.choices.end();
    if (!chosen || choice->second != kApart) {
      std::optional<Draft> both = draft_of(*task, step);
      if (!both) return std::nullopt;
      if (chosen || both->cycles < tolerated_ratio(options_.merging) * (feeder.cycles + draft.cycles)) {
        both->own_nodes = feeder.own_nodes;
        both->step.merges = feeder.step.merges;
        both->step.merges.insert(both->step.merges.end(), draft.step.merges.begin(), draft.step.merges.end());
        both->step.merges.push_back({step.key, true});
        return both;
      }
    }
    draft.step.merges.push_back({step.key, false});
    return std::nullopt;
  }

  void merge_with_recent(Draft& draft, const Unit& unit) {
    for (auto feeder = drafts_.end();
         feeder != drafts_.begin() && drafts_.end() - feeder < kMostLookedBack;) {
      if (!can_join(--feeder, draft.task)) continue;
      if (std::optional<Draft> both = merged(*feeder, draft, unit)) {
        draft = std::move(*both);
        drafts_.erase(feeder);
        return;
      }
    }
  }

  void emit(const Task& task, const std::vector<Node>& own_nodes, const Unit* unit = nullptr) {
    std::optional<Draft> draft = draft_of(task, describe_step(task));
    if (!draft) unsupported("{}: no kernel fits this device", describe(own_nodes[0]));
    if (unit && options_.fuse && !task.anchors().empty()) merge_with_recent(*draft, *unit);
    for (const Operand& operand : draft->kernel.operands) {
      if (operand.role == Operand::Role::output && !operand.for_host)
        layouts_[operand.value] = operand.layout;
    }
    for (const Node& node : own_nodes) draft->own_nodes.push_back(node.outputs[0]);
    drafts_.push_back(std::move(*draft));
  }

  const Graph& graph_;
  const Partition& partition_;
  const PrecisionPlan& precision_;
  const Capabilities& capabilities_;
  const PlanOptions& options_;
  std::unordered_map<std::string, std::vector<Node>> waiting_;
  Layouts layouts_;
  Bundles bundles_;
  std::vector<Draft> drafts_;
  size_t stage_ = 0;
};

}  // namespace

Drafts draft_steps(const Graph& graph, const Partition& partition, const PrecisionPlan& precision,
                   const Capabilities& capabilities, const PlanOptions& options) {
  return Drafter(graph, partition, precision, capabilities, options).run();
}

}  // namespace vkfuse
