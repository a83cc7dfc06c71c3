#pragma once

#include <filesystem>

#include "formats/preprocess.hpp"
#include "formats/tensor_file.hpp"

namespace vkfuse {

// Whether the file is meant as a picture: by its extension, or else by its first bytes unless it is a .bin.
bool is_image_file(const std::filesystem::path& path);

// Reads a PNG, JPEG or BMP file as the value of `input`. The notes list every step that was applied. An open
// batch dimension becomes 1, and open height and width follow the picture. Errors begin with the path.
LoadedTensor image_to_tensor(const std::filesystem::path& path, const Input& input,
                             const Preprocess& preprocess);

// Whether `write_png` can show a tensor of this type: one plane or one stack of planes.
bool fits_png(const TensorType& type);

// Draws one, three or four channels as a picture, and class numbers or per-class scores as a coloured mask.
// Returns which of these it did, in a few words.
std::string write_png(const Tensor& tensor, const std::filesystem::path& path);

}  // namespace vkfuse
