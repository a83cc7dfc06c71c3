#include "formats/json/graph_writer.hpp"
#include "formats/json/versions.hpp"

#include <algorithm>

namespace vkfuse {
namespace {

Json input_json(const Input& input) {
  std::vector<Json> dims;
  for (const Dim& dim : input.dims)
    dims.push_back(std::visit([](const auto& size) { return Json(size); }, dim));
  Json::Fields fields{{"name", input.name}, {"dtype", name_of(input.dtype)}};
  if (input.has_rank) fields.emplace_back("shape", dims);
  add_optional(fields, "default", input.default_value);
  return Json::object(fields);
}

Json nodes_json(const std::vector<Node>& nodes, const GraphJsonParts& parts, size_t indent) {
  std::vector<Json> lines;
  for (const Node& node : nodes) {
    Json::Fields fields{{"op", node.op}};
    add_optional(fields, "name", node.name);
    fields.insert(fields.end(), {{"inputs", node.inputs}, {"outputs", node.outputs}});
    Json::Fields attrs;
    for (const auto& [key, value] : node.attrs) attrs.emplace_back(key, json_attr(value));
    if (!attrs.empty()) fields.emplace_back("attrs", Json::object(attrs));
    add_optional(fields, "precision", node.keep_fp32 ? "fp32" : "");
    if (!node.origins.empty()) fields.emplace_back("origins", node.origins);
    if (parts.extend_node) parts.extend_node(node, indent > 1, fields);
    if (node.is_group()) fields.emplace_back("body", nodes_json(node.body, parts, indent + 1));
    lines.push_back(Json::object(fields));
  }
  return Json::tall_list(lines, indent);
}

}  // namespace

Names constant_names(const Graph& graph) {
  Names names;
  for (const auto& constant : graph.constants) names.push_back(constant.first);
  std::sort(names.begin(), names.end());
  return names;
}

Json constant_json(const std::string& name, const Tensor& tensor, bool with_data) {
  Json::Fields fields{{"name", name}, {"dtype", name_of(tensor.dtype())}, {"shape", tensor.shape()}};
  if (with_data) fields.emplace_back("data", json_elements(tensor));
  return Json::object(fields);
}

std::string graph_json(const Graph& graph, const GraphJsonParts& parts) {
  std::vector<Json> inputs;
  for (const Input& input : graph.inputs) inputs.push_back(input_json(input));
  Json::Fields fields{{"vkfuse", least_version(graph)}};
  add_optional(fields, "name", graph.name);
  fields.emplace_back("inputs", Json::tall_list(inputs, 1));
  add_optional(fields, "weights", parts.weights);
  if (!parts.constants.empty()) fields.emplace_back("constants", Json::tall_list(parts.constants, 1));
  fields.insert(fields.end(), {{"nodes", nodes_json(graph.nodes, parts, 1)}, {"outputs", graph.outputs}});
  if (!graph.metadata.empty()) fields.emplace_back("metadata", Json::verbatim(graph.metadata));
  return Json::tall_object(fields).text() + '\n';
}

}  // namespace vkfuse
