#include "formats/json/graph_writer.hpp"
#include "formats/view_parts.hpp"

namespace vkfuse {

std::string annotated_json(const Graph& graph, const Annotations& annotations, bool with_glsl) {
  GraphJsonParts parts;
  for (const std::string& name : constant_names(graph)) {
    const Tensor& tensor = graph.constants.at(name);
    parts.constants.push_back(constant_json(name, tensor, is_small(tensor)));
  }
  parts.extend_node = [&](const Node& node, bool in_group, JsonObject& json) {
    json.add("types",
             json_list(node.outputs, [&](const auto& name) { return json_string(type_text(graph, name)); }));
    if (in_group) return;
    const Annotation annotation = annotation_of(node, annotations);
    json.add_optional("placement", annotation.placement).add_optional("reason", annotation.reason);
    json.add_optional("kernel", annotation.kernel).add_optional("glsl", with_glsl ? annotation.glsl : "");
    if (annotation.microseconds) json.add("microseconds", json_number(*annotation.microseconds));
  };
  return graph_json(graph, parts);
}

std::string json_view(const Graph& graph, const Annotations& annotations) {
  return annotated_json(graph, annotations, false);
}

}  // namespace vkfuse
