#pragma once

#include "formats/tensor_file.hpp"
#include "pictures/geometry.hpp"

namespace vkfuse {

// Whether the file is meant as a picture: by its extension, or else by its first bytes unless it is a raw
// tensor.
bool is_picture_file(const std::filesystem::path& path);

struct LoadedPicture : LoadedTensor {
  PictureGeometry geometry;
  bool has_more_pages = false;
};

// Reads a picture as the value of `input`. The notes list every step that was applied. An open batch
// dimension becomes 1, and an open height or width follows the picture. Errors begin with the path.
LoadedPicture read_picture(const std::filesystem::path& path, const Input& input,
                           const Preprocess& preprocess);

}  // namespace vkfuse
