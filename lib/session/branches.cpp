#include "session/branches.hpp"

#include <algorithm>
#include <unordered_set>

#include "base/error.hpp"
#include "formats/cut.hpp"
#include "graph/schema.hpp"
#include "reference/reference.hpp"

namespace vkfuse {
namespace {

using NameSet = std::unordered_set<std::string>;

bool is_branch(const Node& node) { return node.op == "if"; }

bool any_in(const Names& names, const NameSet& set) {
  return std::any_of(names.begin(), names.end(),
                     [&](const auto& name) { return !name.empty() && set.contains(name); });
}

// The conditions that wait for no other, and that are needed whichever way the others turn out. One in a
// branch that is not taken may make no sense.
Names ready_conditions(const Graph& graph) {
  NameSet waiting;
  for (const Node& node : graph.nodes) {
    if (is_branch(node) || any_in(node.inputs, waiting))
      waiting.insert(node.outputs.begin(), node.outputs.end());
  }
  Names ready;
  NameSet needed(graph.outputs.begin(), graph.outputs.end());
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (!any_in(node->outputs, needed)) continue;
    needed.insert(node->inputs.begin(), is_branch(*node) ? node->inputs.begin() + 1 : node->inputs.end());
    if (is_branch(*node) && !waiting.contains(node->inputs[0])) ready.push_back(node->inputs[0]);
  }
  return ready;
}

// Zeros, which are never touched, stand in for each value of which only the type is read.
Tensors evaluate_without_data(Graph graph, const Names& values) {
  graph.outputs = values;
  drop_unneeded(graph);
  infer_types(graph);
  Tensors zeros;
  for (Node& node : graph.nodes) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (!node.has_input(i) || !schema_of(node.op).is_type_only(i)) continue;
      const TensorType& type = graph.type_of(node.inputs[i]);
      node.inputs[i] = "\xFF" + to_string(type);  // no name from a file, as those are valid UTF-8
      zeros.try_emplace(node.inputs[i], type);
    }
  }
  drop_unneeded(graph);
  return interpret(graph, zeros);
}

void take_branch(const Node& choice, const Tensor& condition, std::vector<Node>& nodes) {
  if (condition.count() != 1)
    invalid("{}: its condition is {}, not one value", describe(choice), to_string(condition.type()));
  const size_t first = 1 + (condition.get_int(0) != 0 ? 0 : choice.outputs.size());
  for (size_t i = 0; i < choice.outputs.size(); ++i) {
    if (!choice.has_output(i)) continue;
    nodes.push_back({.op = "identity",
                     .inputs = {choice.inputs[first + i]},
                     .outputs = {choice.outputs[i]},
                     .name = choice.name});
  }
}

}  // namespace

void resolve_branches(Graph& graph) {
  while (std::any_of(graph.nodes.begin(), graph.nodes.end(), is_branch)) {
    const Tensors conditions = evaluate_without_data(graph, ready_conditions(graph));
    for (Node& node : std::exchange(graph.nodes, {})) {
      if (is_branch(node) && conditions.contains(node.inputs[0])) {
        take_branch(node, conditions.at(node.inputs[0]), graph.nodes);
      } else {
        graph.nodes.push_back(std::move(node));
      }
    }
    drop_unneeded(graph);
  }
}

}  // namespace vkfuse
