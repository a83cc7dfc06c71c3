#include "passes/dataflow.hpp"

#include <numeric>

namespace vkfuse::passes {
namespace {

// Without recursion: each entry of the stack is an operation and the next of its operands to visit.
std::vector<size_t> depth_first_order(const Dataflow& flow, const std::vector<size_t>& roots) {
  std::vector<size_t> order;
  std::vector<bool> seen(flow.operations.size());
  std::vector<std::pair<size_t, size_t>> stack;
  const auto visit = [&](size_t operation) {
    if (operation == Dataflow::kNone || seen[operation]) return;
    seen[operation] = true;
    stack.emplace_back(operation, 0);
  };
  for (const size_t root : roots) {
    visit(root);
    while (!stack.empty()) {
      const std::vector<size_t>& operands = flow.operations[stack.back().first].operands;
      if (stack.back().second < operands.size()) {
        visit(flow.values[operands[stack.back().second++]].producer);
      } else {
        order.push_back(stack.back().first);
        stack.pop_back();
      }
    }
  }
  return order;
}

}  // namespace

Dataflow make_dataflow(std::vector<Node> nodes, const Graph& graph) {
  Dataflow flow;
  std::unordered_map<std::string, size_t> numbers;
  numbers.reserve(2 * nodes.size());
  const auto number_of = [&](const std::string& name) {
    const auto [entry, is_new] = numbers.try_emplace(name, flow.values.size());
    if (is_new) flow.values.push_back({&graph.type_of(name)});
    return entry->second;
  };
  flow.operations.resize(nodes.size());
  for (size_t i = 0; i < nodes.size(); ++i) {
    Dataflow::Operation& operation = flow.operations[i];
    operation.kind = schema_of(nodes[i].op).kind;
    for (const std::string& input : data_inputs(nodes[i])) {
      operation.operands.push_back(number_of(input));
      ++flow.values[operation.operands.back()].uses;
    }
    for (const std::string& output : nodes[i].outputs) {
      if (output.empty()) continue;
      operation.results.push_back(number_of(output));
      flow.values[operation.results.back()].producer = i;
    }
  }

  std::vector<size_t> roots;
  for (const std::string& output : graph.outputs) {
    const size_t value = number_of(output);
    ++flow.values[value].uses;
    flow.values[value].is_output = true;
    roots.push_back(flow.values[value].producer);
  }
  // Nodes that no output needs are kept too.
  roots.resize(roots.size() + nodes.size());
  std::iota(roots.end() - std::ssize(nodes), roots.end(), 0);

  std::vector<Dataflow::Operation> ordered;
  ordered.reserve(nodes.size());
  for (const size_t i : depth_first_order(flow, roots)) {
    for (const size_t result : flow.operations[i].results) flow.values[result].producer = ordered.size();
    ordered.push_back(std::move(flow.operations[i]));
    ordered.back().node = std::move(nodes[i]);
  }
  flow.operations = std::move(ordered);
  return flow;
}

}  // namespace vkfuse::passes
