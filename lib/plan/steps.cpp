#include "plan/steps.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/interruption.hpp"
#include "base/text.hpp"
#include "codegen/views.hpp"
#include "graph/schema.hpp"
#include "graph/whole_numbers.hpp"
#include "kernels/prologue.hpp"
#include "plan/describe.hpp"
#include "plan/merger.hpp"

namespace vkfuse {
namespace {

// Of a tensor that, with what else its kernel touches, outgrows the cache of a large GPU.
constexpr uint64_t kLeastUncachedBytes = 32 << 20;
// A bound on what one kernel inlines, which keeps its code small and planning linear.
constexpr size_t kMostRecipeNodes = 24;

// Encoded weights and quantized activations, which are never stored in any other form.
bool only_decodes(const std::vector<Node>& recipe, const Graph& graph) {
  const auto widens = [&](const Node& node) {
    return node.op == "copy" && is_worth_keeping_in_bytes(graph.type_of(node.inputs[0])) &&
           is_float(graph.type_of(node.outputs[0]).dtype);
  };
  const bool of_bytes = recipe.size() <= 6 && std::ranges::count_if(recipe, widens) == 1;
  const auto is_part = [&](const Node& node) {
    if (moves_indices(node, graph)) return true;
    if (!of_bytes) return &node == recipe.data() && node.op == "dequantize";
    return widens(node) || (is_among(node.op, {"sub", "mul"}) && graph.type_of(node.inputs[1]).count() == 1);
  };
  return (of_bytes || recipe[0].op == "dequantize") && std::ranges::all_of(recipe, is_part);
}

// Views and elementwise work are not stored at once. Each reader either computes such a value as it loads, or
// has it stored then, for itself and for later readers.
class Drafter {
 public:
  Drafter(const Graph& graph, const Partition& partition, const PrecisionPlan& precision,
          const ValueFacts& facts, const Capabilities& capabilities, const PlanOptions& options)
      : graph_(graph),
        partition_(partition),
        precision_(precision),
        facts_(facts),
        capabilities_(capabilities),
        options_(options) {}

  Drafts run() {
    for (const Unit& unit : partition_.units) {
      allow_interruption();
      if (!unit.on_gpu()) continue;
      stage_ = unit.stage;
      if (is_free_concat(unit)) continue;
      Task task = task_of(unit.nodes, unit.outputs);
      for (const std::string& input : unit.inputs) absorb(task, input);
      find_inputs(task, layouts_);
      if (can_wait(unit, task)) {
        waiting_[unit.outputs[0]] = std::move(task.nodes);
      } else {
        emit(task, unit.nodes, &unit);
      }
    }
    return {std::move(sequence_.drafts), std::move(bundles_)};
  }

 private:
  // By its readers, or by those of what so many elementwise nodes make of it.
  std::optional<size_t> axis_wanted_of(const std::string& value, int most_between) const {
    for (const size_t number : partition_.readers_of(value)) {
      const Unit& reader = partition_.units[number];
      std::optional<size_t> axis = wanted_axis(reader.nodes[0], value, graph_);
      const bool passes_on = schema_of(reader.nodes[0].op).kind == OpKind::elementwise &&
                             graph_.shape_of(reader.outputs[0]) == graph_.shape_of(value);
      if (!axis && passes_on && most_between > 0) axis = axis_wanted_of(reader.outputs[0], most_between - 1);
      if (axis) return axis;
    }
    return std::nullopt;
  }

  Task task_of(std::vector<Node> nodes, const Names& outputs) const {
    Task task{.graph = &graph_,
              .capabilities = &capabilities_,
              .facts = &facts_,
              .nodes = std::move(nodes),
              .shortlists = shortlists_};
    for (const std::string& value : outputs) {
      if (!partition_.readers_of(value).empty())
        task.results.push_back({value, precision_.storage_of(value)});
      if (partition_.host_reads.contains(value))
        task.results.push_back({value, word_storage(graph_.type_of(value).dtype), true});
    }
    task.wanted_axis =
        axis_wanted_of(outputs[0], is_worth_keeping_in_bytes(graph_.type_of(outputs[0])) ? 3 : 0);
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
    const size_t readers = partition_.readers_of(value).size();
    const bool free = std::all_of(task.nodes.begin(), task.nodes.end(),
                                  [&](const Node& node) { return moves_indices(node, graph_); });
    if (unit.outputs.size() == 1 && only_decodes(task.nodes, graph_))
      return !partition_.host_reads.contains(value);
    // Matrices of bytes take them only from memory.
    if (is_worth_keeping_in_bytes(graph_.type_of(value)) && task.wanted_axis && !free &&
        graph_.shape_of(value)[*task.wanted_axis] % 8 == 0)
      return false;
    return options_.fuse && unit.outputs.size() == 1 && task.anchors().empty() &&
           task.nodes.size() <= kMostRecipeNodes && !partition_.host_reads.contains(value) &&
           (free || readers == 1 || (readers == 2 && is_worth_repeating(task, value))) &&
           is_short_to_read(task, value);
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
    find_inputs(merged, layouts_);
    if (only_decodes(recipe, graph_) ||
        (merged.inputs.size() <= kMostTaskInputs && merged.nodes.size() <= 8 * kMostRecipeNodes &&
         worth_inlining(merged, value, recipe))) {
      task = std::move(merged);
      return;
    }
    Task alone = task_of(recipe, {value});
    find_inputs(alone, layouts_);
    emit(std::move(alone), recipe);
    waiting_.erase(waiting);
  }

  // Of a large tensor that was just written, the cache holds only the end, so its reader starts there.
  bool goes_backwards(const Task& task) const {
    if (sequence_.drafts.empty()) return false;
    const Task& last = sequence_.drafts.back().task;
    return !last.backwards && std::ranges::any_of(last.results, [&](const Result& result) {
      const auto input = task.inputs.find(result.name);
      return input != task.inputs.end() && input->second.bytes() >= kLeastUncachedBytes;
    });
  }

  void emit(Task task, const std::vector<Node>& own_nodes, const Unit* unit = nullptr) {
    task.backwards = goes_backwards(task);
    std::optional<Draft> draft = draft_of(task, describe_step(task), stage_, options_);
    if (!draft) unsupported("{}: no kernel fits this device", describe(own_nodes[0]));
    for (const Node& node : own_nodes) draft->own_nodes.push_back(node.outputs[0]);
    if (unit && options_.fuse && !task.anchors().empty()) {
      Merger{partition_, options_, waiting_, layouts_, bundles_}.add(std::move(*draft), *unit, sequence_);
    } else {
      sequence_.append(std::move(*draft));
    }
    for (const Operand& operand : sequence_.drafts.back().kernel.operands) {
      if (operand.is_arena_output()) layouts_[operand.value] = operand.layout;
    }
  }

  const Graph& graph_;
  const Partition& partition_;
  const PrecisionPlan& precision_;
  const ValueFacts& facts_;
  const Capabilities& capabilities_;
  const PlanOptions& options_;
  std::shared_ptr<Shortlists> shortlists_ = std::make_shared<Shortlists>();
  Recipes waiting_;
  Layouts layouts_;
  Bundles bundles_;
  Sequence sequence_;
  size_t stage_ = 0;
};

}  // namespace

Drafts draft_steps(const Graph& graph, const Partition& partition, const PrecisionPlan& precision,
                   const ValueFacts& facts, const Capabilities& capabilities, const PlanOptions& options) {
  return Drafter(graph, partition, precision, facts, capabilities, options).run();
}

}  // namespace vkfuse
