#pragma once

#include <memory>

#include "formats/tensor_file.hpp"

namespace vkfuse {

bool is_npz_file(const std::filesystem::path& path);

// NumPy's archive of named arrays, compressed or not. Errors begin with the path.
class NpzFile {
 public:
  explicit NpzFile(std::filesystem::path path);

  const Names& names() const { return names_; }
  // The array `name`, as the value of `input`.
  LoadedTensor read(const std::string& name, const Input& input) const;

 private:
  std::filesystem::path path_;
  std::shared_ptr<void> zip_;
  Names names_;
};

}  // namespace vkfuse
