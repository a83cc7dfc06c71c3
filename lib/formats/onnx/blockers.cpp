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
NameSet values_from_data(const Graph& graph, bool settings_are_data) {
  NameSet from_data;
  for (const Input& input : graph.inputs) {
    if (settings_are_data || !could_be_setting(input)) from_data.insert(input.name);
  }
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
    const Names inputs = is_blocker(node) || node.op == "if" ? node.inputs : data_inputs(node);
    std::for_each(inputs.begin(), inputs.end(), consider);
  }
  std::for_each(graph.outputs.begin(), graph.outputs.end(), consider);
}

bool has_shape_from(const Node& node, const NameSet& values) {
  const Schema* schema = find_schema(node.op);
  return schema && std::any_of(schema->static_inputs.begin(), schema->static_inputs.end(), [&](size_t input) {
           return node.has_input(input) && values.contains(node.inputs[input]);
         });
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
  const NameSet from_data = values_from_data(graph, true);
  const auto cannot_run = [&](const Node& node) {
    return is_blocker(node) || (node.op == "if" && from_data.contains(node.inputs[0]));
  };
  if (std::none_of(graph.nodes.begin(), graph.nodes.end(), cannot_run)) return;
  // Shape inference would find these, but the model will not get that far.
  const NameSet never_known = values_from_data(graph, false);
  NameSet blocked;
  Refusal refusal;
  for (const Node& node : graph.nodes) {
    if (is_blocker(node)) {
      refusal.add(node.op, node.string_attr(kCause, ""), node.label());
    } else if (cannot_run(node)) {
      refusal.add("If", "control flow whose condition depends on data", node.label());
    } else if (has_shape_from(node, never_known)) {
      refusal.add(node.op, kDataDependentShape, node.sources()[0]);
    } else if (!any_in(node.inputs, blocked)) {
      continue;
    }
    blocked.insert(node.outputs.begin(), node.outputs.end());
  }
  suggest_cuts(graph, blocked, from_data, refusal);
  refusal.raise();
}

}  // namespace vkfuse::onnx
