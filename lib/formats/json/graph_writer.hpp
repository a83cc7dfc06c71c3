#pragma once

#include <functional>

#include "formats/json/numbers.hpp"

namespace vkfuse {

// Scalars, shapes and axes are worth reading. Anything larger is a weight.
inline bool is_small(const Tensor& constant) { return constant.count() <= static_cast<int64_t>(kMaxRank); }

// The names of the constants, sorted.
Names constant_names(const Graph& graph);

// The name and type of a constant, and its values if `with_data`.
Json constant_json(const std::string& name, const Tensor& tensor, bool with_data);

struct GraphJsonParts {
  std::string weights;          // the file's name, if there is one
  std::vector<Json> constants;  // each from `constant_json`
  std::function<void(const Node&, bool in_group, Json::Fields&)> extend_node;
};

// The text of a graph file, with one node a line.
std::string graph_json(const Graph& graph, const GraphJsonParts& parts);

}  // namespace vkfuse
