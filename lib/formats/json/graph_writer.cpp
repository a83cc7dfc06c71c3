#include "formats/json/graph_writer.hpp"

#include <algorithm>

namespace vkfuse {
namespace {

std::string dim_json(const Dim& dim) {
  const auto* name = std::get_if<std::string>(&dim);
  return name ? json_string(*name) : std::to_string(std::get<int64_t>(dim));
}

std::string input_json(const Input& input) {
  return JsonObject()
      .add("name", json_string(input.name))
      .add("dtype", json_string(name_of(input.dtype)))
      .add("shape", json_list(input.dims, dim_json))
      .add_optional("default", input.default_value)
      .line();
}

std::string nodes_json(const std::vector<Node>& nodes, const GraphJsonParts& parts, size_t indent) {
  Names lines;
  for (const Node& node : nodes) {
    JsonObject json;
    json.add("op", json_string(node.op)).add_optional("name", node.name);
    json.add("inputs", json_list(node.inputs)).add("outputs", json_list(node.outputs));
    JsonObject attrs;
    for (const auto& [key, value] : node.attrs) attrs.add(key, json_attr(value));
    if (!node.attrs.empty()) json.add("attrs", attrs.line());
    json.add_optional("precision", node.keep_fp32 ? "fp32" : "");
    if (!node.origins.empty()) json.add("origins", json_list(node.origins));
    if (parts.extend_node) parts.extend_node(node, indent > 1, json);
    if (node.op == "fused") json.add("body", nodes_json(node.body, parts, indent + 1));
    lines.push_back(json.line());
  }
  return json_lines(lines, indent);
}

}  // namespace

Names constant_names(const Graph& graph) {
  Names names;
  for (const auto& constant : graph.constants) names.push_back(constant.first);
  std::sort(names.begin(), names.end());
  return names;
}

std::string constant_json(const std::string& name, const Tensor& tensor, bool with_data) {
  JsonObject json;
  json.add("name", json_string(name)).add("dtype", json_string(name_of(tensor.dtype())));
  json.add("shape", json_list(tensor.shape()));
  if (with_data) json.add("data", json_elements(tensor));
  return json.line();
}

std::string graph_json(const Graph& graph, const GraphJsonParts& parts) {
  Names inputs;
  for (const Input& input : graph.inputs) inputs.push_back(input_json(input));
  JsonObject json;
  json.add("vkfuse", std::to_string(kGraphVersion)).add_optional("name", graph.name);
  json.add("inputs", json_lines(inputs, 1)).add_optional("weights", parts.weights);
  if (!parts.constants.empty()) json.add("constants", json_lines(parts.constants, 1));
  json.add("nodes", nodes_json(graph.nodes, parts, 1)).add("outputs", json_list(graph.outputs));
  if (!graph.metadata.empty()) json.add("metadata", graph.metadata);
  return json.document();
}

}  // namespace vkfuse
