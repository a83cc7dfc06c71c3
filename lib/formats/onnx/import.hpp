#pragma once

#include "formats/model_file.hpp"

namespace vkfuse::onnx {

// `path` says where external data is looked for.
ModelFile import_model(const FileBytes& file, const std::filesystem::path& path, const Names& cut_at);

}  // namespace vkfuse::onnx
