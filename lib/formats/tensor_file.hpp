#pragma once

#include <filesystem>

#include "graph/graph.hpp"

namespace vkfuse {

// A tensor, and how it differs from what its file holds.
struct LoadedTensor {
  Tensor tensor;
  Names notes;  // one line a conversion, such as "converted float64 to float32"
};

// Reads a .npy file of any header version, byte order and axis order. Types that vkfuse lacks (int16, uint16,
// uint32, uint64) become int64.
LoadedTensor read_npy(const std::filesystem::path& path);

// Makes a tensor fit `input`: converts its type where that keeps the values' meaning, and adds a missing
// batch dimension. An open dimension takes any size. An error names the likely cause, such as NHWC for NCHW.
LoadedTensor fit_to_input(LoadedTensor loaded, const Input& input);

// Reads the value of `input` (or of an expected output, described as one) from a .npy file, known by its
// content, or else from raw little-endian bytes. A raw file may leave one dimension open, which becomes 1.
// Errors begin with the path.
LoadedTensor read_tensor(const std::filesystem::path& path, const Input& input);

// What precedes the elements in a .npy file. Its length does not depend on the size of the first axis.
std::string npy_header(const TensorType& type);
void write_npy(const Tensor& tensor, const std::filesystem::path& path);

// A file name without extension for each name: safe on any file system, and distinct even ignoring case.
Names safe_file_stems(const Names& names);

// "float32[batch,3,224,224]"
std::string declared_type(const Input& input);

}  // namespace vkfuse
