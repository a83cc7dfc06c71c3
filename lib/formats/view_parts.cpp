#include "formats/view_parts.hpp"

#include <fmt/core.h>

#include "formats/tensor_file.hpp"

namespace vkfuse {

Annotation annotation_of(const Node& node, const Annotations& annotations) {
  const auto found = node.outputs.empty() ? annotations.end() : annotations.find(node.outputs[0]);
  return found == annotations.end() ? Annotation() : found->second;
}

std::string type_text(const Graph& graph, const std::string& value) {
  return graph.constant(value) || graph.types.contains(value) ? to_string(graph.type_of(value)) : "";
}

std::string time_text(const Annotation& annotation) {
  return annotation.microseconds ? fmt::format("{:.1f} us", *annotation.microseconds) : "";
}

std::string input_type_text(const Graph& graph, const Input& input) {
  return graph.types.contains(input.name) ? type_text(graph, input.name) : declared_type(input);
}

}  // namespace vkfuse
