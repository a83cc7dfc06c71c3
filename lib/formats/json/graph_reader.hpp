#pragma once

#include "formats/model_file.hpp"

namespace vkfuse {

// `text` is UTF-8. `path` says where its weights are looked for.
ModelFile read_json_model(std::string_view text, const std::filesystem::path& path, const Names& cut_at);

}  // namespace vkfuse
