#include "runtime/host_values.hpp"

#include <algorithm>
#include <unordered_set>

#include "base/error.hpp"
#include "reference/reference.hpp"

namespace vkfuse {
namespace {

void check_type(const char* role, const std::string& name, const Tensor& tensor, const TensorType& type) {
  if (tensor.type() == type) return;
  invalid("{} '{}' is {}, but the model was compiled for {}", role, name, to_string(tensor.type()),
          to_string(type));
}

}  // namespace

HostValues::HostValues(const Graph& graph, const Plan& plan) : graph_(&graph) {
  for (const auto& [name, type] : graph.types) {
    if (type.count() == 0) values_.emplace(name, Tensor(type));  // which no kernel produces
  }
  for (const Stage& stage : plan.stages) {
    for (const Placed& value : stage.downloads) values_.emplace(value.name, Tensor(value.layout.type));
  }
  plan_cpu_work(plan);
}

void HostValues::plan_cpu_work(const Plan& plan) {
  cpu_work_.resize(plan.stages.size());
  std::unordered_set<std::string> wanted(graph_->outputs.begin(), graph_->outputs.end());
  for (size_t i = plan.stages.size(); i-- > 0;) {
    CpuWork& work = cpu_work_[i];
    for (const Placed& value : plan.stages[i].uploads) wanted.insert(value.name);
    for (const IndexCheck& check : plan.stages[i].checks) wanted.insert(check.value);
    std::unordered_set<std::string> known{""};
    for (const CpuNode& cpu : plan.stages[i].cpu_nodes) {
      work.nodes.push_back(cpu.node);
      for (const std::string& name : cpu.node.inputs) {
        if (!graph_->constant(name) && known.insert(name).second) work.needs.push_back(name);
      }
      for (const std::string& name : cpu.node.outputs) {
        if (known.insert(name).second && wanted.contains(name)) work.results.push_back(name);
      }
    }
    wanted.insert(work.needs.begin(), work.needs.end());
  }
}

void HostValues::start(const Tensors& inputs, Tensors& outputs) {
  for (const std::string& name : graph_->outputs) {
    const TensorType& type = graph_->type_of(name);
    const Tensor& output = outputs.try_emplace(name, type).first->second;
    check_type("output", name, output, type);
    if (!graph_->constant(name)) values_[name] = output;
  }
  for (const Input& input : graph_->inputs) {
    const auto given = inputs.find(input.name);
    if (given == inputs.end()) invalid("input '{}' has no value", input.name);
    check_type("input", input.name, given->second, graph_->type_of(input.name));
    values_[input.name] = given->second;
  }
}

void HostValues::run_cpu_nodes(size_t stage) {
  const CpuWork& work = cpu_work_[stage];
  if (work.nodes.empty()) return;
  Tensors operands;
  for (const std::string& name : work.needs) operands.emplace(name, get(name));
  for (auto& [name, result] : interpret(*graph_, work.nodes, operands, work.results)) {
    values_[name] = std::move(result);
  }
}

const Tensor& HostValues::get(const std::string& name) const {
  if (const auto found = values_.find(name); found != values_.end()) return found->second;
  if (const Tensor* constant = graph_->constant(name)) return *constant;
  throw std::logic_error(fmt::format("the plan never brings '{}' to the host", name));
}

void HostValues::add_empty_operands(const std::vector<Node>& nodes, Tensors& operands) const {
  for (const Node& node : nodes) {
    for (const std::string& name : node.inputs) {
      if (!name.empty() && graph_->type_of(name).count() == 0) operands.emplace(name, get(name));
    }
  }
}

void HostValues::finish(Tensors& outputs) const {
  for (const std::string& name : graph_->outputs) {
    const std::span<const std::byte> from = get(name).bytes();
    const std::span<std::byte> to = outputs.at(name).writable_bytes();
    if (from.data() != to.data()) std::copy(from.begin(), from.end(), to.begin());
  }
}

}  // namespace vkfuse
