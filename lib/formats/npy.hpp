#pragma once

#include "base/os/files.hpp"
#include "formats/tensor_file.hpp"

namespace vkfuse {

constexpr std::string_view kNpyMagic = "\x93NUMPY";

// As `read_npy`, for a file that is already in memory.
LoadedTensor parse_npy(const FileBytes& file);

}  // namespace vkfuse
