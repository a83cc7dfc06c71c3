#include "formats/json/graph_writer.hpp"
#include "formats/view_parts.hpp"

namespace vkfuse {

std::string annotated_json(const Graph& graph, const Annotations& annotations, bool with_glsl) {
  GraphJsonParts parts;
  for (const std::string& name : constant_names(graph)) {
    const Tensor& tensor = graph.constants.at(name);
    parts.constants.push_back(constant_json(name, tensor, is_small(tensor)));
  }
  parts.extend_node = [&](const Node& node, bool in_group, Json::Fields& fields) {
    Names types;
    for (const std::string& name : node.outputs) types.push_back(type_text(graph, name));
    fields.emplace_back("types", types);
    if (in_group) return;
    const Annotation annotation = annotation_of(node, annotations);
    add_optional(fields, "placement", annotation.placement);
    add_optional(fields, "reason", annotation.reason);
    add_optional(fields, "kernel", annotation.kernel);
    add_optional(fields, "glsl", with_glsl ? annotation.glsl : "");
    if (annotation.microseconds) fields.emplace_back("microseconds", annotation.microseconds);
  };
  return graph_json(graph, parts);
}

std::string json_view(const Graph& graph, const Annotations& annotations) {
  return annotated_json(graph, annotations, false);
}

}  // namespace vkfuse
