#pragma once

#include "formats/views.hpp"

// What the views of a graph share.
namespace vkfuse {

// An empty one if the node has none.
Annotation annotation_of(const Node& node, const Annotations& annotations);

// Each is empty if it is not known.
std::string type_text(const Graph& graph, const std::string& value);
std::string time_text(const Annotation& annotation);

// The bound type, or else the declared one.
std::string input_type_text(const Graph& graph, const Input& input);

// The JSON view, with the GLSL too if `with_glsl`.
std::string annotated_json(const Graph& graph, const Annotations& annotations, bool with_glsl);

}  // namespace vkfuse
