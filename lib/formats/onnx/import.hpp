#pragma once

#include "formats/model_file.hpp"

namespace vkfuse::onnx {

// `path` says where external data is looked for.
ModelFile import_model(const FileBytes& file, const std::filesystem::path& path, const Names& cut_at);

// A part of a model, whose inputs have no declared rank. They come as scalars, for the caller to give them
// dimensions.
Graph import_piece(const FileBytes& file);

}  // namespace vkfuse::onnx
