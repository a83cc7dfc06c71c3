#include "formats/metadata.hpp"

namespace vkfuse {

std::optional<JsonValue> metadata_entry(const Graph& graph, const std::string& key) {
  if (graph.metadata.empty()) return std::nullopt;
  const JsonValue metadata = JsonValue::parse(graph.metadata);
  const std::optional<JsonValue> entry = metadata.is_object() ? metadata.find(key) : std::nullopt;
  return entry && entry->is_string() ? JsonValue::parse(entry->string()) : entry;
}

}  // namespace vkfuse
