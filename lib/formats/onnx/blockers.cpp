#include "formats/onnx/blockers.hpp"

#include <algorithm>
#include <unordered_set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "graph/schema.hpp"

namespace vkfuse::onnx {
namespace {

using NameSet = std::unordered_set<std::string>;

constexpr const char* kCause = "blocked by";  // no attribute of an op has a space

struct Tally {
  size_t count = 0;
  std::string example;
};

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

// One line of the list, or nothing if the node can run.
std::string obstacle(const Node& node, const NameSet& from_data) {
  if (is_blocker(node)) return fmt::format("{}: {}", node.op, node.string_attr(kCause, ""));
  if (node.op == "if" && from_data.contains(node.inputs[0]))
    return "If: control flow whose condition depends on data";
  return {};
}

std::string shell_quoted(const std::string& word) {
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  constexpr std::string_view kPlain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./:-";
  return word.find_first_not_of(kPlain) == std::string::npos ? word : quoted + "'";
}

// The last computed values before the blocked part, and the outputs outside it.
std::string cut_advice(const Graph& graph, const NameSet& blocked, NameSet candidates) {
  constexpr size_t kMostCuts = 12;
  for (const Input& input : graph.inputs) candidates.erase(input.name);
  Names flags;
  const auto consider = [&](const std::string& name) {
    if (name.empty() || blocked.contains(name) || candidates.erase(name) == 0 || flags.size() == kMostCuts)
      return;
    flags.push_back("--cut-at " + shell_quoted(printable(name)));
  };
  for (const Node& node : graph.nodes) {
    if (any_in(node.outputs, blocked)) std::for_each(node.inputs.begin(), node.inputs.end(), consider);
  }
  std::for_each(graph.outputs.begin(), graph.outputs.end(), consider);
  return flags.empty() ? "" : "\n  To run the part before them, add: " + join(flags, " ");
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
  NameSet from_data = values_from_data(graph);
  NameSet blocked;
  std::map<std::string, Tally> tallies;
  for (const Node& node : graph.nodes) {
    const std::string line = obstacle(node, from_data);
    if (!line.empty() && tallies[line].count++ == 0) tallies[line].example = node.label();
    if (!line.empty() || any_in(node.inputs, blocked))
      blocked.insert(node.outputs.begin(), node.outputs.end());
  }
  if (tallies.empty()) return;
  std::string list;
  for (const auto& [line, tally] : tallies) {
    list += fmt::format("\n  {} ({} {}'{}')", printable(line), tally.count,
                        tally.count == 1 ? "node, " : "nodes, such as ", printable(tally.example));
  }
  unsupported("vkfuse cannot run this model, because of:{}{}", list,
              cut_advice(graph, blocked, std::move(from_data)));
}

}  // namespace vkfuse::onnx
