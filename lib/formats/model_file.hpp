#pragma once

#include <filesystem>

#include "base/os/files.hpp"
#include "graph/graph.hpp"

namespace vkfuse {

struct ModelFile {
  Graph graph;                               // sorted, but without types
  std::vector<std::filesystem::path> files;  // the model and the weights that it was read from
  Names dropped_inputs;                      // those of the file that the cut does not need
};

// Reads a JSON graph or an ONNX file. With `cut_at`, those values are the outputs, and whatever they do not
// need is dropped unchecked. Errors begin with the path.
ModelFile read_model(const std::filesystem::path& path, const Names& cut_at = {});

// The same, for a file that is already in memory. Errors do not begin with the path.
ModelFile parse_model(const FileBytes& file, const std::filesystem::path& path, const Names& cut_at = {});

// Writes the graph as JSON, with its large constants in a safetensors file beside it, and returns the files
// written. It refuses to replace any of `protect`. Wherever it is stopped, the graph on disk has its own
// weights.
std::vector<std::filesystem::path> write_model(const Graph& graph, const std::filesystem::path& path,
                                               const std::vector<std::filesystem::path>& protect = {});

// Reads a JSON graph from text. Its weights file, if any, is looked for in `folder`.
Graph parse_json_graph(std::string_view text, const std::filesystem::path& folder = {});

}  // namespace vkfuse
