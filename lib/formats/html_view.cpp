#include <map>
#include <unordered_set>

#include "base/json.hpp"
#include "formats/view_parts.hpp"

namespace vkfuse {
namespace {

std::string_view page_file(std::string_view name) {
  static const std::map<std::string_view, std::string_view> files{
#include "page.inc"
  };
  return files.at(name);
}

// In JSON a '<' can only be inside a string, where the escape means the same but cannot end a script.
std::string inert(std::string_view json) {
  std::string text;
  for (const char c : json) text.append(c == '<' ? std::string_view("\\u003c") : std::string_view(&c, 1));
  return text;
}

// People share the page, so it holds nothing that it does not show, such as an author's paths in the
// metadata.
Graph shown_part(Graph graph) {
  graph.metadata.clear();
  std::unordered_set<std::string> read(graph.outputs.begin(), graph.outputs.end());
  for (const Node* node : flattened(graph.nodes)) read.insert(node->inputs.begin(), node->inputs.end());
  std::erase_if(graph.constants, [&](const auto& constant) { return !read.contains(constant.first); });
  return graph;
}

}  // namespace

std::string html_view(const Graph& before, const Graph& after, const Annotations& annotations) {
  const std::string graphs =
      inert(Json::object({{"before", Json::verbatim(annotated_json(shown_part(before), {}, false))},
                          {"after", Json::verbatim(annotated_json(shown_part(after), annotations, true))}})
                .text());
  // Each {{name}} of the template is a file, or the graphs. What is filled in is never searched again.
  std::string_view rest = page_file("page.html");
  std::string page;
  for (size_t start = rest.find("{{"); start != std::string_view::npos; start = rest.find("{{")) {
    const size_t end = rest.find("}}", start);
    const std::string_view name = rest.substr(start + 2, end - start - 2);
    page.append(rest.substr(0, start)).append(name == "graphs" ? graphs : page_file(name));
    rest.remove_prefix(end + 2);
  }
  return page.append(rest);
}

}  // namespace vkfuse
