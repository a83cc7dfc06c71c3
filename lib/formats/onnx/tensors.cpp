#include "formats/onnx/tensors.hpp"

#include <array>
#include <charconv>
#include <cstring>

#include "formats/reading.hpp"

namespace vkfuse::onnx {
namespace {

// A few bytes can describe a sparse tensor of any size.
constexpr size_t kLargestSparseBytes = size_t{1} << 31;

// By TensorProto.DataType.
constexpr std::array<std::string_view, 29> kTypeNames{
    "undefined",      "float32",    "uint8",          "int8",       "uint16",    "int16",
    "int32",          "int64",      "string",         "bool",       "float16",   "float64",
    "uint32",         "uint64",     "complex64",      "complex128", "bfloat16",  "float8e4m3fn",
    "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "uint4",      "int4",      "float4e2m1",
    "float8e8m0",     "uint2",      "int2",           "float6e2m3", "float6e3m2"};

uint64_t size_property(const Properties& place, const std::string& key, uint64_t fallback) {
  const auto found = place.find(key);
  if (found == place.end()) return fallback;
  const std::string& text = found->second;
  uint64_t value = 0;
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), value);
  if (parsed.ec != std::errc() || parsed.ptr != text.data() + text.size()) {
    invalid("the {} of its external data is '{}', which is not a size", key, text);
  }
  return value;
}

// A half is listed as its bits.
Tensor from_listed_values(const TensorType& type, const TensorProto& proto) {
  if (!is_float(type.dtype)) return Tensor::from_ints(type, proto.ints);
  if (size_of(type.dtype) > 2) return Tensor::from_doubles(type, proto.floats);
  return Tensor::from_ints({DType::uint16, type.shape}, proto.ints).reinterpreted(type);
}

// The place of a sparse tensor's value, which `indices` gives either flat or by coordinates.
int64_t flat_index(const Tensor& indices, int64_t value, const Shape& shape) {
  const Shape limits = indices.shape().size() == 1 ? Shape{element_count(shape)} : shape;
  int64_t flat = 0;
  int64_t at = value * std::ssize(limits);
  for (const int64_t limit : limits) {
    const int64_t index = indices.get_int(at++);
    if (index < 0 || index >= limit) invalid("sparse index {} is outside shape {}", index, to_string(shape));
    flat = flat * limit + index;
  }
  return flat;
}

struct PlainTensor {
  Tensor operator()(int64_t value) const { return Tensor::from_ints({DType::int64, {}}, {value}); }
  Tensor operator()(double value) const { return Tensor::scalar(DType::float32, value); }
  Tensor operator()(const std::string& /*value*/) const { unsupported("type string"); }
  Tensor operator()(const Ints& values) const { return Tensor::list(values); }
  Tensor operator()(const std::vector<double>& values) const {
    return Tensor::from_doubles({DType::float32, {std::ssize(values)}}, values);
  }
};

}  // namespace

DType to_dtype(int64_t data_type) {
  if (const auto* row = std::ranges::find(kDTypes, data_type, &DTypeRow::onnx); row != kDTypes.end())
    return row->dtype;
  if (data_type < 0 || data_type >= std::ssize(kTypeNames)) unsupported("type number {}", data_type);
  unsupported("type {}", kTypeNames.at(data_type));
}

std::optional<PackedType> packed_type(int64_t data_type) {
  switch (data_type) {
    case 21: return PackedType{DType::uint8, 4};
    case 22: return PackedType{DType::int8, 4};
    case 25: return PackedType{DType::uint8, 2};
    case 26: return PackedType{DType::int8, 2};
    default: return std::nullopt;
  }
}

Tensor TensorReader::read_packed(TensorProto proto, const PackedType& type) {
  check_shape(proto.dims);
  const Shape shape = std::exchange(proto.dims, {ceil_div(element_count(proto.dims) * type.bits, 8)});
  proto.data_type = row_of(DType::uint8).onnx;
  const Tensor bytes = read(proto);
  Tensor tensor({type.dtype, shape});
  const int64_t sign = type.dtype == DType::int8 ? 1 << (type.bits - 1) : 0;
  for (int64_t i = 0, count = tensor.count(); i < count; ++i)
    tensor.set_int(i, (bytes.bits_at(i, type.bits) ^ sign) - sign);
  return tensor;
}

Tensor TensorReader::read(const TensorProto& proto) {
  if (const auto packed = packed_type(proto.data_type)) return read_packed(proto, *packed);
  const TensorType type{to_dtype(proto.data_type), proto.dims};
  check_shape(type.shape);
  if (proto.is_external) return read_external(type, proto.external_data);
  const bool listed = !proto.floats.empty() || !proto.ints.empty();
  if (proto.raw_data && !(listed && proto.raw_data->empty()))
    return borrow_tensor(type, file_, *proto.raw_data);
  return from_listed_values(type, proto);
}

Tensor TensorReader::read(const SparseTensorProto& proto) {
  const Tensor values = read(proto.values);
  const TensorType type{values.dtype(), proto.dims};
  check_shape(type.shape);
  if (type.bytes() > kLargestSparseBytes)
    unsupported("a sparse tensor of more than {} bytes", kLargestSparseBytes);
  Tensor dense(type);
  if (values.count() == 0) return dense;
  const Tensor indices = read(proto.indices);
  if (indices.shape() != Shape{values.count()} &&
      indices.shape() != Shape{values.count(), std::ssize(type.shape)}) {
    invalid("sparse indices {} do not fit {} values", to_string(indices.shape()), values.count());
  }
  const size_t size = size_of(type.dtype);
  for (int64_t i = 0; i < values.count(); ++i) {
    std::memcpy(&dense.writable_bytes()[flat_index(indices, i, type.shape) * size], &values.bytes()[i * size],
                size);
  }
  return dense;
}

Tensor TensorReader::read(const AttributeProto& attribute) {
  switch (attribute.kind) {
    case AttributeProto::Kind::plain: return std::visit(PlainTensor{}, attribute.value);
    case AttributeProto::Kind::tensor: return read(decode_tensor(attribute.message));
    case AttributeProto::Kind::sparse_tensor: return read(decode_sparse_tensor(attribute.message));
    default: unsupported("a value that is not numeric");
  }
}

Tensor TensorReader::read_external(const TensorType& type, const Properties& place) {
  const auto location = place.find("location");
  if (location == place.end()) invalid("its external data has no location");
  const std::string& name = location->second;
  if (!external_.contains(name))
    external_.emplace(name, within("external data", [&] { return read_file(find_beside(path_, name)); }));
  const FileBytes& file = external_.at(name);
  const uint64_t offset = size_property(place, "offset", 0);
  const uint64_t length = size_property(place, "length", type.bytes());
  const size_t size = file.bytes.size();
  // A pointer file may be longer than a small tensor, so this cannot wait for a size to be wrong.
  if (length > 0 && (size < length || file.text().starts_with("version ")))
    within(name, [&] { reject_stand_in(file.text()); });
  if (offset > size || length > size - offset) {
    invalid("its {} bytes at offset {} lie outside '{}', which has {} bytes; is that file truncated?", length,
            offset, name, size);
  }
  return borrow_tensor(type, file, file.text().substr(offset, length));
}

std::vector<std::filesystem::path> TensorReader::files() const {
  std::vector<std::filesystem::path> paths{path_};
  for (const auto& external : external_) paths.push_back(find_beside(path_, external.first));
  return paths;
}

}  // namespace vkfuse::onnx
