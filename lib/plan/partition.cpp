#include "plan/partition.hpp"

#include <algorithm>

#include "graph/schema.hpp"
#include "kernels/catalog.hpp"

namespace vkfuse {
namespace {

std::string cpu_reason(const Node& node, const Graph& graph, const Evictions& evictions) {
  const auto evicted = evictions.find(node.outputs[0]);
  return evicted != evictions.end() ? evicted->second : refusal(node, graph).value_or("");
}

// An anchor's kernel stores what follows from the anchor. Without one, a kernel sweeps a single shape.
bool is_one_kernel(const Node& group, const Graph& graph, const Evictions& evictions) {
  const auto on_gpu = [&](const Node& node) { return cpu_reason(node, graph, evictions).empty(); };
  const auto same_shape = [&](const std::string& value) {
    return graph.shape_of(value) == graph.shape_of(group.outputs[0]);
  };
  return std::all_of(group.body.begin(), group.body.end(), on_gpu) &&
         (schema_of(group.body[0].op).kind == OpKind::anchor ||
          std::all_of(group.outputs.begin(), group.outputs.end(), same_shape));
}

std::vector<Unit> units_of(const Graph& graph, bool fuse, const Evictions& evictions) {
  std::vector<Unit> units;
  for (const Node& node : graph.nodes) {
    std::vector<Node> opened = open_groups({node});
    if (fuse && node.is_group() && is_one_kernel(node, graph, evictions)) {
      units.push_back({.nodes = std::move(opened), .outputs = node.outputs});
      continue;
    }
    for (const Node& single : opened) {
      units.push_back(
          {.nodes = {single}, .outputs = single.outputs, .cpu_reason = cpu_reason(single, graph, evictions)});
    }
  }
  return units;
}

void drop_unneeded(std::vector<Unit>& units, const Graph& graph) {
  std::unordered_set<std::string> needed(graph.outputs.begin(), graph.outputs.end());
  for (auto unit = units.rbegin(); unit != units.rend(); ++unit) {
    std::erase_if(unit->outputs, [&](const std::string& value) {
      return !needed.contains(value) || graph.type_of(value).count() == 0;
    });
    if (unit->outputs.empty()) continue;
    unit->inputs = outside_inputs(unit->nodes, graph);
    needed.insert(unit->inputs.begin(), unit->inputs.end());
  }
  std::erase_if(units, [](const Unit& unit) { return unit.outputs.empty(); });
}

// The CPU works first in a stage, so only the way from the GPU back to it begins a new one.
void assign_stages(std::vector<Unit>& units) {
  std::unordered_map<std::string, const Unit*> producers;
  for (Unit& unit : units) {
    for (const std::string& input : unit.inputs) {
      const auto from = producers.find(input);
      if (from == producers.end()) continue;
      unit.stage =
          std::max(unit.stage, from->second->stage + (from->second->on_gpu() && !unit.on_gpu() ? 1 : 0));
    }
    for (const std::string& output : unit.outputs) producers[output] = &unit;
  }
  std::stable_sort(units.begin(), units.end(),
                   [](const Unit& a, const Unit& b) { return a.stage < b.stage; });
}

// Indices are followed back only through lone nodes on the GPU, whose inputs the host can have.
void add_index_checks(Partition& placed, const Graph& graph, const ValueBounds& bounds) {
  std::vector<const Node*> lone;
  for (const Unit& unit : placed.units) {
    if (unit.on_gpu() && unit.nodes.size() == 1) lone.push_back(unit.nodes.data());
  }
  const auto checks = index_checks(lone, graph, bounds);
  for (Unit& unit : placed.units) {
    const auto found = checks.find(unit.nodes[0].outputs[0]);
    if (found == checks.end()) continue;
    unit.check = found->second;
    placed.host_reads.insert(found->second.value);
  }
}

}  // namespace

Names outside_inputs(const std::vector<Node>& nodes, const Graph& graph) {
  std::unordered_set<std::string> seen;
  Names inputs;
  for (const Node& node : nodes) {
    for (const std::string& input : data_inputs(node)) {
      if (!graph.constant(input) && graph.type_of(input).count() > 0 && seen.insert(input).second)
        inputs.push_back(input);
    }
    seen.insert(node.outputs.begin(), node.outputs.end());
  }
  return inputs;
}

const std::vector<size_t>& Partition::readers_of(const std::string& value) const {
  static const std::vector<size_t> none;
  const auto found = gpu_readers.find(value);
  return found == gpu_readers.end() ? none : found->second;
}

Partition partition(const Graph& graph, const ValueBounds& bounds, bool fuse, const Evictions& evictions) {
  Partition result{units_of(graph, fuse, evictions)};
  drop_unneeded(result.units, graph);
  assign_stages(result.units);
  add_index_checks(result, graph, bounds);
  result.host_reads.insert(graph.outputs.begin(), graph.outputs.end());
  for (size_t i = 0; i < result.units.size(); ++i) {
    for (const std::string& input : result.units[i].inputs) {
      if (result.units[i].on_gpu()) {
        result.gpu_readers[input].push_back(i);
      } else {
        result.host_reads.insert(input);
      }
    }
  }
  return result;
}

}  // namespace vkfuse
