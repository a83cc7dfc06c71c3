#pragma once

#include <filesystem>
#include <string_view>

#include "base/error.hpp"
#include "base/os/files.hpp"
#include "base/tensor.hpp"

// What the readers of all formats share.
namespace vkfuse {

// In lower case, with the dot.
std::string extension_of(const std::filesystem::path& path);

// Whether a file with this extension holds a tensor's bytes and nothing else.
bool is_raw_extension(std::string_view extension);

// Throws if the bytes are something that often stands in for a file: nothing, a Git LFS pointer, a web page
// or an archive.
void reject_stand_in(std::string_view bytes);

// UTF-8 without a byte order mark, from UTF-8 with or without one, or from UTF-16 with one.
std::string decode_text(std::string_view bytes);
// The same of a file. Errors begin with the path.
std::string read_text(const std::filesystem::path& path);

// Finds a file that the model at `model` names. It must be a regular file in or below the model's folder. If
// `model` is a link, the folder of its target is tried first.
std::filesystem::path find_beside(const std::filesystem::path& model, std::string_view name);

// Throws if the shape is outside vkfuse's limits.
void check_shape(const Shape& shape);

// A tensor that borrows little-endian bytes of `file`. Any nonzero byte of a bool is true.
Tensor borrow_tensor(TensorType type, const FileBytes& file, std::string_view bytes);

// An unsigned integer of at most eight bytes.
uint64_t decode_unsigned(std::string_view bytes, bool big_endian = false);
std::string encode_little_endian(uint64_t value, size_t size);

}  // namespace vkfuse
