#include "plan/plan.hpp"

#include "graph/schema.hpp"
#include "plan/facts.hpp"
#include "plan/memory.hpp"
#include "plan/schedule.hpp"

namespace vkfuse {
uint64_t Plan::bytes_of(BufferRole role) const {
  uint64_t bytes = 0;
  for (const BufferPlan& buffer : buffers) bytes += buffer.role == role ? buffer.bytes : 0;
  return bytes;
}

size_t Plan::cpu_node_count() const {
  size_t count = 0;
  for (const Stage& stage : stages) count += stage.cpu_nodes.size();
  return count;
}

size_t Plan::dispatch_count() const {
  size_t count = 0;
  for (const Step* step : steps()) count += step->rounds.size();
  return count;
}

std::vector<const Step*> Plan::steps() const {
  std::vector<const Step*> all;
  for (const Stage& stage : stages) {
    for (const Step& step : stage.steps) all.push_back(&step);
  }
  return all;
}

Planner::Planner(const Graph& graph) : graph_(&graph), bounds_(graph), facts_(facts_of(graph, bounds_)) {}

// A step's needs are known only once its layouts are. One that the device cannot hold comes apart
// or sends its nodes to the CPU, which changes its neighbours, so planning starts again.
Plan Planner::plan(const Capabilities& capabilities, const PlanOptions& options) const {
  const Graph& graph = *graph_;
  const ValueBounds& bounds = bounds_;
  ValueFacts facts = facts_;
  PlanOptions granted = options;
  Evictions evictions;
  while (true) {
    const PrecisionPlan precision(graph, bounds, facts, options.precision, granted.promoted,
                                  options.least_halves);
    add_precision(facts, graph, precision);
    const Partition placed = partition(graph, bounds, options.fuse, evictions);
    Plan plan{options.precision};
    plan.stages.resize(placed.units.empty() ? 0 : placed.units.back().stage + 1);
    std::set<std::pair<std::string, Shape>> checked;
    for (const Unit& unit : placed.units) {
      if (!unit.on_gpu()) plan.stages[unit.stage].cpu_nodes.push_back({unit.nodes[0], unit.cpu_reason});
      // Each layer of a language model picks by the same indices.
      if (unit.check && checked.emplace(unit.check->value, unit.check->sizes).second)
        plan.stages[unit.stage].checks.push_back(*unit.check);
    }
    facts.packed.clear();
    Drafts drafts = draft_steps(graph, placed, precision, facts, capabilities, granted);
    // A gather comes before its product, whose packing is known only now.
    if (add_packings(facts, drafts))
      drafts = draft_steps(graph, placed, precision, facts, capabilities, granted);
    schedule(drafts);
    Misfits misfits = place_steps(std::move(drafts), capabilities, plan);
    if (misfits.empty()) return plan;
    for (const std::string& value : misfits.unwatched)
      granted.promoted.emplace(value, Reach::to_next_product);
    evictions.merge(misfits.evictions);
    for (const std::string& key : misfits.merges) granted.choices[key] = kApart;
  }
}

Names sources_of(const Step& step) {
  Names labels;
  std::unordered_set<std::string> seen;
  for (const Node& node : step.nodes) {
    for (const std::string& label : node.sources()) {
      if (seen.insert(label).second) labels.push_back(label);
    }
  }
  return labels;
}

Names widened_nodes(const Graph& graph, const Promotions& promoted) {
  if (promoted.empty()) return {};
  const ValueBounds bounds(graph);
  const ValueFacts facts = facts_of(graph, bounds);
  const PrecisionPlan before(graph, bounds, facts, Precision::fp16);
  const PrecisionPlan after(graph, bounds, facts, Precision::fp16, promoted);
  std::set<std::string> labels;
  for (const Node& unit : graph.nodes) {
    const auto is_widened = [&](const Node& node) {
      if (!node.has_output(0)) return false;
      return before.storage_of(node.outputs[0]) != after.storage_of(node.outputs[0]) ||
             (has_trait(node, trait::kMultiplies) && before.takes_halves(node) != after.takes_halves(node));
    };
    const std::vector<Node> members = open_groups({unit});
    if (std::ranges::none_of(members, is_widened)) continue;
    for (const Node& member : members)
      std::ranges::copy(member.sources(), std::inserter(labels, labels.end()));
  }
  return {labels.begin(), labels.end()};
}

Plan cpu_plan(const Graph& graph) {
  Stage stage;
  for (Node& node : open_groups(graph.nodes))
    stage.cpu_nodes.push_back({std::move(node), "the device is the CPU"});
  Plan plan;
  plan.stages.push_back(std::move(stage));
  return plan;
}

Names describe_cpu_nodes(const Plan& plan) {
  Names lines;
  for (const Stage& stage : plan.stages) {
    for (const CpuNode& cpu : stage.cpu_nodes) lines.push_back(describe(cpu.node) + ": " + cpu.reason);
  }
  return lines;
}

}  // namespace vkfuse
