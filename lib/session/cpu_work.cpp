#include "session/cpu_work.hpp"

#include <unordered_set>

#include "reference/reference.hpp"

namespace vkfuse {
CpuWork::CpuWork(const Graph& graph, const Plan& plan) : graph_(&graph), parts_(plan.stages.size()) {
  std::unordered_set<std::string> wanted(graph_->outputs.begin(), graph_->outputs.end());
  for (size_t i = plan.stages.size(); i-- > 0;) {
    Part& work = parts_[i];
    for (const Placed& value : plan.stages[i].uploads) wanted.insert(value.name);
    for (const IndexCheck& check : plan.stages[i].checks) wanted.insert(check.value);
    std::unordered_set<std::string> known{""};
    for (const CpuNode& cpu : plan.stages[i].cpu_nodes) {
      work.nodes.push_back(cpu.node);
      for (const std::string& name : cpu.node.inputs) {
        if (known.insert(name).second && !graph.constant(name) && graph.type_of(name).count() > 0)
          work.needs.push_back(name);
      }
      for (const std::string& name : cpu.node.outputs) {
        if (known.insert(name).second && wanted.contains(name)) work.results.push_back(name);
      }
    }
    wanted.insert(work.needs.begin(), work.needs.end());
  }
}

void CpuWork::operator()(size_t stage, Tensors& values) const {
  const Part& work = parts_[stage];
  if (work.nodes.empty()) return;
  Tensors operands;
  for (const std::string& name : work.needs) operands.emplace(name, values.at(name));
  add_empty_operands(*graph_, work.nodes, operands);
  for (auto& [name, result] : interpret(*graph_, work.nodes, operands, work.results))
    values[name] = std::move(result);
}

void add_empty_operands(const Graph& graph, const std::vector<Node>& nodes, Tensors& operands) {
  std::unordered_set<std::string> made{""};
  for (const Node& node : nodes) {
    for (const std::string& name : node.inputs) {
      if (!made.contains(name) && graph.type_of(name).count() == 0)
        operands.emplace(name, graph.type_of(name));
    }
    made.insert(node.outputs.begin(), node.outputs.end());
  }
}

}  // namespace vkfuse
