#pragma once

#include <filesystem>

#include "base/tensor.hpp"

namespace vkfuse {

// Whether `write_png` can show a tensor of this type: one plane or one stack of planes.
bool fits_png(const TensorType& type);

// Draws one, three or four channels as a picture, and class numbers or per-class scores as a coloured mask.
// Returns which of these it did, in a few words.
std::string write_png(const Tensor& tensor, const std::filesystem::path& path);

}  // namespace vkfuse
