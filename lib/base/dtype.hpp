#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace vkfuse {

enum class DType {
  float32,
  float16,
  float64,
  int8,
  uint8,
  int32,
  int64,
  boolean,
  int16,
  uint16,
  uint32,
  uint64,
  bfloat16
};

struct DTypeRow {
  DType dtype;
  std::string_view name;
  char kind;  // as in NumPy: f, i, u or b
  size_t bytes;
  int onnx;  // TensorProto.DataType
  std::string_view safetensors;
  DType in_numpy = dtype;  // which holds each of its values
};

// In the order of the enumeration.
constexpr std::array<DTypeRow, 13> kDTypes{
    {{DType::float32, "float32", 'f', 4, 1, "F32"},
     {DType::float16, "float16", 'f', 2, 10, "F16"},
     {DType::float64, "float64", 'f', 8, 11, "F64"},
     {DType::int8, "int8", 'i', 1, 3, "I8"},
     {DType::uint8, "uint8", 'u', 1, 2, "U8"},
     {DType::int32, "int32", 'i', 4, 6, "I32"},
     {DType::int64, "int64", 'i', 8, 7, "I64"},
     {DType::boolean, "bool", 'b', 1, 9, "BOOL"},
     {DType::int16, "int16", 'i', 2, 5, "I16"},
     {DType::uint16, "uint16", 'u', 2, 4, "U16"},
     {DType::uint32, "uint32", 'u', 4, 12, "U32"},
     {DType::uint64, "uint64", 'u', 8, 13, "U64"},
     {DType::bfloat16, "bfloat16", 'f', 2, 16, "BF16", DType::float32}}};

constexpr const DTypeRow& row_of(DType dtype) { return kDTypes[static_cast<size_t>(dtype)]; }
constexpr std::string_view name_of(DType dtype) { return row_of(dtype).name; }
constexpr size_t size_of(DType dtype) { return row_of(dtype).bytes; }
constexpr bool is_float(DType dtype) { return row_of(dtype).kind == 'f'; }
// An integer that int32 cannot hold.
constexpr bool is_long(DType dtype) {
  return dtype == DType::uint32 || (!is_float(dtype) && size_of(dtype) == 8);
}
// Throws for a name that is not a type.
DType parse_dtype(std::string_view name);

// The value that no other of the type is below, or above: an infinity, for floats.
double lowest_of(DType dtype);
double highest_of(DType dtype);

// IEEE binary16. Rounds to nearest even, and overflows to infinity. It has no branches, so that loops over
// it vectorize.
inline uint16_t float_to_half(float value) {
  const auto select = [](bool is_first, int32_t first, int32_t second) {
    return second ^ ((first ^ second) & -static_cast<int32_t>(is_first));
  };
  const auto bits = std::bit_cast<int32_t>(value);
  const int32_t magnitude = bits & 0x7FFFFFFF;
  // A subnormal half counts units of 2^-24, which is the spacing of floats at 0.5.
  const int32_t subnormal =
      std::bit_cast<int32_t>(std::bit_cast<float>(magnitude) + 0.5F) - std::bit_cast<int32_t>(0.5F);
  const int32_t normal = (magnitude - (112 << 23) + 0xFFF + ((magnitude >> 13) & 1)) >> 13;
  const int32_t finite = select(magnitude < 0x38800000, subnormal, normal);
  const int32_t beyond = select(magnitude > 0x7F800000, 0x7E00, 0x7C00);  // from 65536 on
  return static_cast<uint16_t>(((bits >> 16) & 0x8000) | select(magnitude < 0x47800000, finite, beyond));
}
float half_to_float(uint16_t bits);
constexpr float kLargestHalf = 65504.0F;

// How the GPU stores float32 values between kernels. Arithmetic is float32 in both.
enum class Precision { fp32, fp16 };

constexpr std::string_view name_of(Precision precision) {
  return precision == Precision::fp16 ? "fp16" : "fp32";
}

constexpr bool is_byte(DType dtype) { return dtype == DType::int8 || dtype == DType::uint8; }

}  // namespace vkfuse
