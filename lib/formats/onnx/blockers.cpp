#include "formats/onnx/blockers.hpp"

#include <algorithm>
#include <unordered_set>

#include "graph/refusal.hpp"
#include "graph/schema.hpp"

namespace vkfuse::onnx {
namespace {

using NameSet = std::unordered_set<std::string>;

constexpr const char* kCause = "blocked by";  // no attribute of an op has a space

bool any_in(const Names& names, const NameSet& set) {
  return std::any_of(names.begin(), names.end(),
                     [&](const auto& name) { return !name.empty() && set.contains(name); });
}

// The values that neither constants nor shapes decide.
NameSet values_from_data(const Graph& graph) {
  NameSet from_data;
  for (const Input& input : graph.inputs) from_data.insert(input.name);
  for (const Node& node : graph.nodes) {
    const Schema* schema = find_schema(node.op);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (!node.has_input(i) || !from_data.contains(node.inputs[i]) || (schema && schema->is_type_only(i)))
        continue;
      from_data.insert(node.outputs.begin(), node.outputs.end());
      break;
    }
  }
  return from_data;
}

// The last computed values before the blocked part, and the outputs outside it.
void suggest_cuts(const Graph& graph, const NameSet& blocked, NameSet candidates, Refusal& refusal) {
  for (const Input& input : graph.inputs) candidates.erase(input.name);
  const auto consider = [&](const std::string& name) {
    if (!name.empty() && !blocked.contains(name) && candidates.contains(name)) refusal.suggest_cut(name);
  };
  for (const Node& node : graph.nodes) {
    if (!any_in(node.outputs, blocked)) continue;
    const Names inputs = is_blocker(node) ? node.inputs : data_inputs(node);
    std::for_each(inputs.begin(), inputs.end(), consider);
  }
  std::for_each(graph.outputs.begin(), graph.outputs.end(), consider);
}

}  // namespace

Node blocker(const std::string& what, const std::string& cause, std::string name, Names inputs,
             Names outputs) {
  return {.op = what,
          .inputs = std::move(inputs),
          .outputs = std::move(outputs),
          .attrs = {{kCause, cause}},
          .name = std::move(name)};
}

bool is_blocker(const Node& node) { return node.has_attr(kCause); }

void refuse_blockers(const Graph& graph) {
  if (std::ranges::none_of(graph.nodes, is_blocker)) return;
  NameSet blocked;
  Refusal refusal;
  for (const Node& node : graph.nodes) {
    if (is_blocker(node)) {
      refusal.add(node.op, node.string_attr(kCause, ""), node.label());
    } else if (!any_in(node.inputs, blocked)) {
      continue;
    }
    blocked.insert(node.outputs.begin(), node.outputs.end());
  }
  suggest_cuts(graph, blocked, values_from_data(graph), refusal);
  refusal.raise();
}

}  // namespace vkfuse::onnx
