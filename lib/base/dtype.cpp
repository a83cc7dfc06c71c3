#include "base/dtype.hpp"

#include <array>
#include <bit>
#include <cmath>

#include "base/error.hpp"

namespace vkfuse {

double lowest_of(DType dtype) {
  if (is_float(dtype)) return -HUGE_VAL;
  return row_of(dtype).kind == 'i' ? -std::exp2(8 * size_of(dtype) - 1) : 0;
}

double highest_of(DType dtype) {
  if (is_float(dtype)) return HUGE_VAL;
  return dtype == DType::boolean ? 1 : lowest_of(dtype) + std::exp2(8 * size_of(dtype)) - 1;
}

DType parse_dtype(std::string_view name) {
  std::vector<std::string> known;
  for (const DTypeRow& row : kDTypes) {
    if (row.name == name) return row.dtype;
    known.emplace_back(row.name);
  }
  invalid("unknown type '{}'{}", name, did_you_mean(name, known));
}

float half_to_float(uint16_t bits) {
  const uint32_t magnitude = bits & 0x7FFFU;
  float value = 0;
  if (magnitude < 0x400U) {
    value = static_cast<float>(magnitude) * 0x1p-24F;
  } else {
    const uint32_t rebias = magnitude >= 0x7C00U ? 224U : 112U;
    value = std::bit_cast<float>((magnitude << 13U) + (rebias << 23U));
  }
  return (bits & 0x8000U) != 0 ? -value : value;
}

}  // namespace vkfuse
