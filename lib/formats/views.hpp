#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "graph/graph.hpp"

namespace vkfuse {

// What a view shows beside a node. Any field may be empty.
struct Annotation {
  std::string placement;  // "gpu" or "cpu"
  std::string reason;     // why it runs on the CPU, or was not fused; one line a reason
  std::string kernel;     // the variant
  std::string glsl;
  std::optional<double> microseconds;
};

// Keyed by a node's first output.
using Annotations = std::unordered_map<std::string, Annotation>;

// Each view shows the types that `graph.types` has, and keeps any name from the model inert.

// One line a node, for a terminal.
std::string text_view(const Graph& graph, const Annotations& annotations = {});

// One object, laid out like the graph format, but with types and annotations and without large constants'
// values.
std::string json_view(const Graph& graph, const Annotations& annotations = {});

// For Graphviz.
std::string dot_view(const Graph& graph, const Annotations& annotations = {});

// One self-contained page that shows both graphs. The annotations are those of `after`.
std::string html_view(const Graph& before, const Graph& after, const Annotations& annotations = {});

}  // namespace vkfuse
