#include "shrink.hpp"

#include <algorithm>

#include "reference/reference.hpp"

namespace vkfuse {
namespace {

size_t weight_of(const Sample& sample) { return 2 * sample.graph.nodes.size() + sample.graph.outputs.size(); }

Sample with_outputs(Sample sample, Names outputs) {
  sample.graph.outputs = std::move(outputs);
  return pruned(std::move(sample));
}

// With the node's result as an input.
Sample starting_after(Sample sample, size_t node) {
  Graph& graph = sample.graph;
  const std::string name = graph.nodes[node].outputs[0];
  const Tensor value = interpret(graph, graph.nodes, sample.inputs, {name}).at(name);
  graph.nodes.erase(graph.nodes.begin() + static_cast<ptrdiff_t>(node));
  graph.inputs.push_back({name, value.dtype(), {value.shape().begin(), value.shape().end()}});
  sample.inputs.emplace(name, value);
  return pruned(std::move(sample));
}

// The boldest first.
std::vector<Sample> parts_of(const Sample& sample) {
  const Graph& graph = sample.graph;
  std::vector<Sample> parts;
  for (const Node& node : graph.nodes) parts.push_back(with_outputs(sample, node.outputs));
  for (size_t i = 0; graph.outputs.size() > 1 && i < graph.outputs.size(); ++i) {
    Names fewer = graph.outputs;
    std::erase(fewer, graph.outputs[i]);
    parts.push_back(with_outputs(sample, fewer));
  }
  for (size_t i = 0; i < graph.nodes.size(); ++i) parts.push_back(starting_after(sample, i));
  std::erase_if(parts, [&](const Sample& part) { return weight_of(part) >= weight_of(sample); });
  std::ranges::stable_sort(parts, {}, weight_of);
  return parts;
}

}  // namespace

Sample shrink(Sample sample, const std::function<bool(const Sample&)>& fails) {
  while (true) {
    const std::vector<Sample> parts = parts_of(sample);
    const auto failing = std::ranges::find_if(parts, fails);
    if (failing == parts.end()) return sample;
    sample = *failing;
  }
}

}  // namespace vkfuse
