#include "kernels/merged/merges.hpp"

#include <algorithm>
#include <set>

#include "graph/schema.hpp"

namespace vkfuse {
namespace {

// The anchor's output, and what its epilogue makes of it.
std::set<std::string> values_after(const Task& task, const Node& anchor) {
  std::set<std::string> values{anchor.outputs[0]};
  for (const Node& node : task.nodes) {
    const bool follows = std::any_of(node.inputs.begin(), node.inputs.end(),
                                     [&](const auto& input) { return values.contains(input); });
    if (follows && schema_of(node.op).kind != OpKind::anchor) values.insert(node.outputs[0]);
  }
  return values;
}

}  // namespace

bool feeds(const Task& task, const Node& first, const Node& second) {
  const std::set<std::string> early = values_after(task, first);
  const std::set<std::string> late = values_after(task, second);
  const auto is_early = [&](const std::string& value) { return early.contains(value); };
  const auto stays_in_place = [&](const std::string& value) {
    return !late.contains(value) && schema_of(task.producer(value)->op).kind != OpKind::view &&
           task.graph->shape_of(value) == task.graph->shape_of(first.outputs[0]);
  };
  return is_early(second.inputs[0]) &&
         std::none_of(second.inputs.begin() + 1, second.inputs.end(), is_early) &&
         std::all_of(early.begin(), early.end(), stays_in_place);
}

bool stores_from(const Task& task, const Node& anchor) {
  const std::set<std::string> values = values_after(task, anchor);
  return std::any_of(task.results.begin(), task.results.end(),
                     [&](const Result& result) { return values.contains(result.name); });
}

}  // namespace vkfuse
