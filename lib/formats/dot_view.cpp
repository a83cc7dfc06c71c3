#include <fmt/core.h>

#include "base/text.hpp"
#include "formats/view_parts.hpp"

namespace vkfuse {
namespace {

// A label of several lines. Graphviz reads backslash escapes and HTML entities in it.
std::string dot_label(Names lines) {
  constexpr size_t kLongestLine = 200;
  std::erase(lines, "");
  for (std::string& line : lines) {
    const std::string shown =
        printable(line.size() > kLongestLine ? line.substr(0, kLongestLine) + "..." : line);
    line.clear();
    for (const char c : shown) {
      if (c == '"' || c == '\\') line += '\\';
      line += c == '&' ? std::string("&amp;") : std::string(1, c);
    }
  }
  return "\"" + join(lines, "\\n") + "\"";
}

std::string node_statement(const std::string& id, const Node& node, const Annotation& annotation) {
  Names ops;
  for (const Node& inner : node.body) ops.push_back(inner.op);
  const char* colour = annotation.placement == "cpu"   ? "#ffe3c2"
                       : annotation.placement == "gpu" ? "#d8e9ff"
                                                       : "#eeeeee";
  Names lines{ops.empty() ? node.op : join(ops, " + "), node.label(), annotation.placement, annotation.kernel,
              time_text(annotation)};
  return fmt::format("  {} [label={}, tooltip={}, fillcolor=\"{}\"{}];\n", id, dot_label(std::move(lines)),
                     dot_label(split_lines(annotation.reason)), colour, ops.empty() ? "" : ", peripheries=2");
}

}  // namespace

std::string dot_view(const Graph& graph, const Annotations& annotations) {
  std::string dot =
      "digraph model {\n  node [shape=box, style=\"filled,rounded\", fontname=\"Helvetica\"];\n"
      "  edge [fontname=\"Helvetica\", fontsize=10];\n";
  std::unordered_map<std::string, std::string> producers;  // identifiers are numbered, never a model's names
  const auto add_end = [&](const std::string& id, const std::string& name) {
    dot += fmt::format("  {} [label={}, shape=ellipse, fillcolor=white];\n", id, dot_label({name}));
  };
  const auto add_edge = [&](const std::string& value, const std::string& to) {
    if (value.empty() || !producers.contains(value)) return;
    dot +=
        fmt::format("  {} -> {} [label={}];\n", producers[value], to, dot_label({type_text(graph, value)}));
  };
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    add_end(producers[graph.inputs[i].name] = fmt::format("input{}", i), graph.inputs[i].name);
  }
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    const std::string id = fmt::format("node{}", i);
    dot += node_statement(id, node, annotation_of(node, annotations));
    for (const std::string& input : node.inputs) add_edge(input, id);
    for (const std::string& output : node.outputs) producers[output] = id;
  }
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    const std::string id = fmt::format("output{}", i);
    add_end(id, graph.outputs[i]);
    add_edge(graph.outputs[i], id);
  }
  return dot + "}\n";
}

}  // namespace vkfuse
