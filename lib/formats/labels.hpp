#pragma once

#include <filesystem>

#include "graph/graph.hpp"

namespace vkfuse {

// From the "vkfuse.labels" metadata, or none.
Names model_labels(const Graph& graph);
// One label a line, or JSON: a list, or an object keyed by class number.
Names read_labels(const std::filesystem::path& path);

}  // namespace vkfuse
