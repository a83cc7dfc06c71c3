#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "formats/json/graph_writer.hpp"
#include "formats/tensor_file.hpp"
#include "formats/view_parts.hpp"

namespace vkfuse {
namespace {

// Shapes, axes and bounds read better in place than by name.
bool shows_in_place(const Tensor* tensor) {
  return tensor && tensor->dtype() == DType::int64 && tensor->shape().size() == 1 && is_small(*tensor);
}

std::string value_text(const Graph& graph, const std::string& name) {
  if (shows_in_place(graph.constant(name))) return json_elements(*graph.constant(name)).text();
  return name.empty() ? "_" : name;
}

std::string call_text(const Node& node, const Graph& graph) {
  Names arguments;
  for (const std::string& input : node.inputs) arguments.push_back(value_text(graph, input));
  for (const auto& [key, value] : node.attrs) arguments.push_back(key + "=" + json_attr(value).text());
  Names results;
  for (const std::string& output : node.outputs) {
    const std::string type = type_text(graph, output);
    results.push_back(output.empty() ? "_" : output + (type.empty() ? "" : ": " + type));
  }
  return fmt::format("{} = {}({})", join(results, ", "), node.op, join(arguments, ", "));
}

std::string remark_text(const Node& node, const Annotation& annotation) {
  Names remarks{node.name.empty() ? "" : "'" + node.name + "'", node.keep_fp32 ? "fp32" : "",
                annotation.placement, annotation.kernel, time_text(annotation)};
  std::erase(remarks, "");
  return remarks.empty() ? "" : "  # " + join(remarks, ", ");
}

void add_nodes(const std::vector<Node>& nodes, const Graph& graph, const Annotations& annotations,
               const std::string& indent, Names& lines) {
  for (const Node& node : nodes) {
    const Annotation annotation = indent.size() > 2 ? Annotation() : annotation_of(node, annotations);
    lines.push_back(indent + call_text(node, graph) + remark_text(node, annotation));
    for (const std::string& reason : split_lines(annotation.reason))
      lines.push_back(indent + "  # " + reason);
    add_nodes(node.body, graph, annotations, indent + "  | ", lines);
  }
}

}  // namespace

std::string text_view(const Graph& graph, const Annotations& annotations) {
  Names lines{graph.name.empty() ? "graph" : "graph " + graph.name};
  for (const Input& input : graph.inputs) {
    lines.push_back(
        fmt::format("  input {}: {}{}", input.name, input_type_text(graph, input),
                    input.default_value.empty() ? "" : " = " + value_text(graph, input.default_value)));
  }
  for (const std::string& name : constant_names(graph)) {
    const Tensor& tensor = graph.constants.at(name);
    if (shows_in_place(&tensor) && std::count(graph.outputs.begin(), graph.outputs.end(), name) == 0)
      continue;
    lines.push_back(fmt::format("  const {}: {}{}", name, to_string(tensor.type()),
                                is_small(tensor) ? " = " + json_elements(tensor).text() : ""));
  }
  add_nodes(graph.nodes, graph, annotations, "  ", lines);
  lines.push_back("  return " + join(graph.outputs, ", "));
  std::string text;
  for (const std::string& line : lines) text += printable(line) + '\n';
  return text;
}

}  // namespace vkfuse
