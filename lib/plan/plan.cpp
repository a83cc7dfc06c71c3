#include "plan/plan.hpp"

#include "base/threads.hpp"
#include "plan/memory.hpp"
#include "plan/underflow.hpp"

namespace vkfuse {
namespace {

std::unordered_map<std::string, Digest> digests_of(const Graph& graph) {
  std::unordered_map<std::string, Digest> digests;
  std::vector<std::pair<const Tensor*, Digest*>> work;
  size_t bytes = 0;
  for (const auto& [name, tensor] : graph.constants) {
    work.emplace_back(&tensor, &digests[name]);
    bytes += tensor.bytes().size();
  }
  constexpr size_t kBytesForAThread = 4 << 20;
  Workers(bytes / kBytesForAThread).for_each(work.size(), [&](size_t i) {
    *work[i].second = digest_of(*work[i].first);
  });
  return digests;
}

}  // namespace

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

std::vector<const Step*> Plan::steps() const {
  std::vector<const Step*> all;
  for (const Stage& stage : stages) {
    for (const Step& step : stage.steps) all.push_back(&step);
  }
  return all;
}

// A step's needs are known only once its layouts are. One that the device cannot hold comes apart
// or sends its nodes to the CPU, which changes its neighbours, so planning starts again.
Plan make_plan(const Graph& graph, const Capabilities& capabilities, const PlanOptions& options) {
  const PrecisionPlan precision(graph, options.precision);
  const ValueBounds bounds(graph);
  const ValueFacts facts{gradual_values(graph, bounds), digests_of(graph)};
  PlanOptions granted = options;
  Evictions evictions;
  while (true) {
    const Partition placed = partition(graph, bounds, options.fuse, evictions);
    Plan plan{options.precision};
    plan.stages.resize(placed.units.empty() ? 0 : placed.units.back().stage + 1);
    for (const Unit& unit : placed.units) {
      if (!unit.on_gpu()) plan.stages[unit.stage].cpu_nodes.push_back({unit.nodes[0], unit.cpu_reason});
      if (unit.check) plan.stages[unit.stage].checks.push_back(*unit.check);
    }
    Misfits misfits =
        place_steps(draft_steps(graph, placed, precision, facts, capabilities, granted), capabilities, plan);
    if (misfits.empty()) return plan;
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
