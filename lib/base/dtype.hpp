#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace vkfuse {

enum class DType { float32, float16, float64, int8, uint8, int32, int64, boolean };

std::string_view name_of(DType dtype);
// Throws for a name that is not a type.
DType parse_dtype(std::string_view name);
size_t size_of(DType dtype);

constexpr bool is_float(DType dtype) {
  return dtype == DType::float32 || dtype == DType::float16 || dtype == DType::float64;
}

// IEEE binary16. Rounds to nearest even, and overflows to infinity.
uint16_t float_to_half(float value);
float half_to_float(uint16_t bits);
constexpr float kLargestHalf = 65504.0F;

// How the GPU stores float32 values between kernels. Arithmetic is float32 in both.
enum class Precision { fp32, fp16 };

constexpr std::string_view name_of(Precision precision) {
  return precision == Precision::fp16 ? "fp16" : "fp32";
}

}  // namespace vkfuse
