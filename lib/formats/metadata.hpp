#pragma once

#include "formats/json/value.hpp"
#include "graph/graph.hpp"

namespace vkfuse {

// An entry of the model's metadata. One that is text is read as JSON.
std::optional<JsonValue> metadata_entry(const Graph& graph, const std::string& key);

}  // namespace vkfuse
