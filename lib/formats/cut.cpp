#include "formats/cut.hpp"

#include <algorithm>
#include <unordered_set>

#include "base/error.hpp"
#include "base/wording.hpp"

namespace vkfuse {
namespace {

using NameSet = std::unordered_set<std::string>;

NameSet needed_values(const Graph& graph) {
  NameSet needed(graph.outputs.begin(), graph.outputs.end());
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const auto is_needed = [&](const std::string& name) { return !name.empty() && needed.contains(name); };
    if (std::any_of(node->outputs.begin(), node->outputs.end(), is_needed)) {
      needed.insert(node->inputs.begin(), node->inputs.end());
    }
  }
  needed.erase("");
  return needed;
}

void check_value_exists(const Graph& graph, const std::string& value) {
  Names known;
  for (const Input& input : graph.inputs) known.push_back(input.name);
  for (const Node& node : graph.nodes) known.insert(known.end(), node.outputs.begin(), node.outputs.end());
  std::erase(known, "");
  if (graph.constant(value) || std::find(known.begin(), known.end(), value) != known.end()) return;
  for (const Node& node : graph.nodes) {
    if (node.name == value && node.has_output(0)) {
      fail(ErrorKind::usage, "{} takes a value, but '{}' is a node; its output is '{}'", spelled("cut-at"),
           value, node.outputs[0]);
    }
  }
  fail(ErrorKind::usage, "{}: the model has no value '{}'{}", spelled("cut-at"), value,
       did_you_mean(value, known));
}

}  // namespace

void drop_unneeded(Graph& graph) {
  NameSet needed = needed_values(graph);
  for (const Input& input : graph.inputs) {
    if (!input.default_value.empty()) needed.insert(input.default_value);
  }
  const auto is_needed = [&](const std::string& name) { return needed.contains(name); };
  std::erase_if(graph.nodes, [&](const Node& node) {
    return std::none_of(node.outputs.begin(), node.outputs.end(), is_needed);
  });
  std::erase_if(graph.constants, [&](const auto& constant) { return !is_needed(constant.first); });
}

void cut_model(ModelFile& model, const Names& values) {
  if (values.empty()) return;
  Graph& graph = model.graph;
  graph.nodes = open_groups(std::move(graph.nodes));  // the cut may lie inside one
  graph.outputs.clear();
  for (const std::string& value : values) {
    check_value_exists(graph, value);
    if (std::count(graph.outputs.begin(), graph.outputs.end(), value) == 0) graph.outputs.push_back(value);
  }
  const NameSet needed = needed_values(graph);
  for (const Input& input : graph.inputs) {
    if (!needed.contains(input.name)) model.dropped_inputs.push_back(input.name);
  }
  std::erase_if(graph.inputs, [&](const Input& input) { return !needed.contains(input.name); });
  drop_unneeded(graph);
}

}  // namespace vkfuse
