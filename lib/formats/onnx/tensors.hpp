#pragma once

#include <filesystem>

#include "base/os/files.hpp"
#include "formats/onnx/messages.hpp"

namespace vkfuse::onnx {

// For a TensorProto.DataType. Throws `unsupported` for a type that vkfuse lacks.
DType to_dtype(int64_t data_type);

// Integers of less than a byte, which are read into bytes.
struct PackedType {
  DType dtype;
  int64_t bits;
};
std::optional<PackedType> packed_type(int64_t data_type);

// Makes tensors that borrow from the model's file and from its external data.
class TensorReader {
 public:
  TensorReader(FileBytes file, std::filesystem::path path) : file_(std::move(file)), path_(std::move(path)) {}

  Tensor read(const TensorProto& proto);
  Tensor read(const SparseTensorProto& proto);
  // Any form that Constant takes.
  Tensor read(const AttributeProto& attribute);

  // The model, and the external files used so far.
  std::vector<std::filesystem::path> files() const;

 private:
  Tensor read_packed(TensorProto proto, const PackedType& type);
  Tensor read_external(const TensorType& type, const Properties& place);

  FileBytes file_;
  std::filesystem::path path_;
  std::map<std::string, FileBytes> external_;  // by location
};

}  // namespace vkfuse::onnx
