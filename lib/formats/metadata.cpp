#include "formats/metadata.hpp"

namespace vkfuse {

std::optional<Json> metadata_entry(const Graph& graph, const std::string& key) {
  if (graph.metadata.empty()) return std::nullopt;
  const Json metadata = Json::parse(graph.metadata);
  const std::optional<Json> entry = metadata.is_object() ? metadata.find(key) : std::nullopt;
  return entry && entry->is_string() ? Json::parse(entry->string()) : entry;
}

}  // namespace vkfuse
