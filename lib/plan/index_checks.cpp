#include "plan/index_checks.hpp"

#include "graph/schema.hpp"

namespace vkfuse {
namespace {

Shape indexed_sizes(const Node& gather, const Graph& graph) {
  const Shape& table = graph.shape_of(gather.inputs[0]);
  if (gather.op != "gather_nd") return {table[normalize_axis(gather.int_attr("axis", 0), table.size())]};
  const auto first = table.begin() + gather.int_attr("batch_dims", 0);
  return {first, first + graph.shape_of(gather.inputs[1]).back()};
}

bool is_proven(const std::string& indices, const Shape& sizes, const ValueBounds& bounds) {
  for (int64_t axis = 0; axis < std::ssize(sizes); ++axis) {
    const Ends ends = sizes.size() == 1 ? bounds.of(indices) : bounds.of(indices, axis);
    if (!ends.within(-static_cast<double>(sizes[axis]), static_cast<double>(sizes[axis] - 1))) return false;
  }
  return true;
}

}  // namespace

std::unordered_map<std::string, IndexCheck> index_checks(const std::vector<const Node*>& nodes,
                                                         const Graph& graph, const ValueBounds& bounds) {
  const auto is_index = [&](const std::string& value) {
    return graph.type_of(value).dtype == DType::int32 || graph.type_of(value).dtype == DType::int64;
  };
  std::unordered_map<std::string, std::string> earliest;
  const auto source_of = [&](const std::string& value) {
    return earliest.contains(value) ? earliest[value] : value;
  };
  std::unordered_map<std::string, IndexCheck> checks;
  for (const Node* node : nodes) {
    if (!node->has_output(0) || graph.type_of(node->outputs[0]).count() == 0) continue;
    if (has_trait(*node, trait::kRearranges) && is_index(node->inputs[0]) && is_index(node->outputs[0]))
      earliest.emplace(node->outputs[0], source_of(node->inputs[0]));
    if (!has_trait(*node, trait::kGathers)) continue;
    const std::string& indices = node->inputs[1];
    const Shape sizes = indexed_sizes(*node, graph);
    // A tuple's components may have been reordered on their way.
    if (!is_proven(indices, sizes, bounds))
      checks[node->outputs[0]] = {sizes.size() == 1 ? source_of(indices) : indices, sizes, describe(*node)};
  }
  return checks;
}

}  // namespace vkfuse
