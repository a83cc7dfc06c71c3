#include "graph/branches.hpp"

#include <algorithm>
#include <queue>

#include "base/error.hpp"

namespace vkfuse {

bool has_branches(const Graph& graph) { return std::ranges::count(graph.nodes, "if", &Node::op) > 0; }

Names results_of_branch(const Node& choice, const Tensor& condition) {
  const auto count = std::ssize(choice.outputs);
  if (condition.count() != 1)
    invalid("{}: its condition is {}, not one value", describe(choice), to_string(condition.type()));
  if (std::ssize(choice.inputs) != 1 + 2 * count)
    invalid("{}: it needs a condition, and two inputs for each output", describe(choice));
  const auto first = choice.inputs.begin() + 1 + (condition.get_double(0) != 0 ? 0 : count);
  return {first, first + count};
}

void follow_branches(const Graph& graph, std::deque<Node>& shown,
                     const std::function<void(const Node&)>& visit,
                     const std::function<const Tensor&(const Node&)>& condition_of) {
  const std::vector<Node> nodes = open_groups(graph.nodes);
  std::unordered_map<std::string_view, size_t> producers;
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const std::string& output : nodes[i].outputs) producers[output] = i;
  }
  producers.erase("");
  std::vector<bool> is_needed(nodes.size());
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> waiting;
  const auto need = [&](Names values) {
    while (!values.empty()) {
      const auto from = producers.find(values.back());
      values.pop_back();
      if (from == producers.end() || is_needed[from->second]) continue;
      is_needed[from->second] = true;
      waiting.push(from->second);
      const Names& inputs = nodes[from->second].inputs;
      values.insert(values.end(), inputs.begin(),
                    nodes[from->second].op == "if" ? inputs.begin() + 1 : inputs.end());
    }
  };
  std::unordered_map<size_t, Names> chosen;
  for (need(graph.outputs); !waiting.empty();) {
    const size_t index = waiting.top();
    const Node& node = nodes[index];
    if (node.op == "if" && !chosen.contains(index)) {
      need(chosen[index] = results_of_branch(node, condition_of(node)));
      continue;
    }
    waiting.pop();
    if (node.op != "if") visit(shown.emplace_back(node));
    for (size_t i = 0; node.op == "if" && i < node.outputs.size(); ++i) {
      if (node.has_output(i))
        visit(shown.emplace_back(
            Node{"identity", {chosen[index][i]}, {node.outputs[i]}, {}, node.name, {}, node.origins}));
    }
  }
}

}  // namespace vkfuse
