#include "base/tensor.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <limits>

#include "base/error.hpp"
#include "base/os/pages.hpp"
#include "base/threads.hpp"

namespace vkfuse {
namespace {

template <typename Integer>
Integer truncate_saturating(double value) {
  using Limits = std::numeric_limits<Integer>;
  if (std::isnan(value)) return 0;
  if (value >= static_cast<double>(Limits::max())) return Limits::max();
  return value <= static_cast<double>(Limits::min()) ? Limits::min() : static_cast<Integer>(value);
}

// To nearest even.
uint16_t to_bfloat16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return static_cast<uint16_t>(
      (std::isnan(value) ? bits | 0x400000U : bits + 0x7FFFU + ((bits >> 16U) & 1U)) >> 16U);
}

void check_count(const TensorType& type, size_t count) {
  if (static_cast<size_t>(type.count()) != count) {
    invalid("{} needs {} values, but has {}", to_string(type), type.count(), count);
  }
}

}  // namespace

Tensor::Tensor(TensorType type) : type_(std::move(type)) {
  const size_t size = type_.bytes();
  // A device may copy a large one in place, and its packets should then not straddle the host's cache lines.
  constexpr size_t kPage = 4096;
  const size_t alignment = size >= 32 * kPage ? kPage : 1;
  size_t room = std::max<size_t>(size + alignment - 1, 1);
  // calloc leaves large blocks untouched until they are used.
  void* memory = std::calloc(room, 1);
  if (!memory) invalid("not enough memory for {} ({} bytes)", to_string(type_), size);
  owner_ = std::shared_ptr<void>(memory, std::free);
  prefer_huge_pages(std::align(alignment, size, memory, room), size);
  bytes_ = {static_cast<const std::byte*>(memory), size};
}

Tensor::Tensor(TensorType type, const std::shared_ptr<const void>& owner, std::span<const std::byte> bytes)
    : type_(std::move(type)), owner_(owner), bytes_(bytes) {
  if (bytes.size() != type_.bytes()) {
    invalid("{} needs {} bytes, but has {}", to_string(type_), type_.bytes(), bytes.size());
  }
  if (reinterpret_cast<uintptr_t>(bytes.data()) % size_of(dtype()) != 0) {
    Tensor aligned(type_);
    std::memcpy(aligned.writable_bytes().data(), bytes.data(), bytes.size());
    *this = std::move(aligned);
  }
}

Tensor Tensor::from_doubles(TensorType type, const std::vector<double>& values) {
  check_count(type, values.size());
  Tensor tensor(std::move(type));
  for (size_t i = 0; i < values.size(); ++i) tensor.set_double(static_cast<int64_t>(i), values[i]);
  return tensor;
}

Tensor Tensor::from_ints(TensorType type, const Ints& values) {
  check_count(type, values.size());
  Tensor tensor(std::move(type));
  for (size_t i = 0; i < values.size(); ++i) tensor.set_int(static_cast<int64_t>(i), values[i]);
  return tensor;
}

Tensor Tensor::list(const Ints& values) {
  return from_ints({DType::int64, {static_cast<int64_t>(values.size())}}, values);
}

double Tensor::get_double(int64_t index) const {
  switch (dtype()) {
    case DType::float32: return values<float>()[index];
    case DType::float16: return half_to_float(values<uint16_t>()[index]);
    case DType::float64: return values<double>()[index];
    case DType::bfloat16: return std::bit_cast<float>(uint32_t{values<uint16_t>()[index]} << 16U);
    case DType::uint64: return static_cast<double>(values<uint64_t>()[index]);
    default: return static_cast<double>(get_int(index));
  }
}

int64_t Tensor::get_int(int64_t index) const {
  switch (dtype()) {
    case DType::int8: return values<int8_t>()[index];
    case DType::uint8: return values<uint8_t>()[index];
    case DType::int32: return values<int32_t>()[index];
    case DType::int16: return values<int16_t>()[index];
    case DType::uint16: return values<uint16_t>()[index];
    case DType::uint32: return values<uint32_t>()[index];
    case DType::uint64:
    case DType::int64: return values<int64_t>()[index];
    case DType::boolean: return values<uint8_t>()[index] != 0 ? 1 : 0;
    default: return truncate_saturating<int64_t>(get_double(index));
  }
}

void Tensor::set_double(int64_t index, double value) {
  switch (dtype()) {
    case DType::float32: writable_values<float>()[index] = static_cast<float>(value); break;
    case DType::float16: writable_values<uint16_t>()[index] = float_to_half(static_cast<float>(value)); break;
    case DType::float64: writable_values<double>()[index] = value; break;
    case DType::boolean: set_int(index, value != 0 ? 1 : 0); break;
    case DType::bfloat16: writable_values<uint16_t>()[index] = to_bfloat16(static_cast<float>(value)); break;
    case DType::uint64: writable_values<uint64_t>()[index] = truncate_saturating<uint64_t>(value); break;
    case DType::uint32:
    case DType::int64: set_int(index, truncate_saturating<int64_t>(value)); break;
    default: set_int(index, truncate_saturating<int32_t>(value));
  }
}

void Tensor::set_int(int64_t index, int64_t value) {
  switch (dtype()) {
    case DType::int8:
    case DType::uint8: writable_values<uint8_t>()[index] = static_cast<uint8_t>(value); break;
    case DType::int16:
    case DType::uint16: writable_values<uint16_t>()[index] = static_cast<uint16_t>(value); break;
    case DType::uint32:
    case DType::int32: writable_values<int32_t>()[index] = static_cast<int32_t>(value); break;
    case DType::uint64:
    case DType::int64: writable_values<int64_t>()[index] = value; break;
    case DType::boolean: writable_values<uint8_t>()[index] = value != 0 ? 1 : 0; break;
    default: set_double(index, static_cast<double>(value));
  }
}

std::vector<double> Tensor::to_doubles() const {
  std::vector<double> result(count());
  for (size_t i = 0; i < result.size(); ++i) result[i] = get_double(static_cast<int64_t>(i));
  return result;
}

Ints Tensor::to_ints() const {
  Ints result(count());
  for (size_t i = 0; i < result.size(); ++i) result[i] = get_int(static_cast<int64_t>(i));
  return result;
}

Tensor Tensor::copy() const {
  Tensor own(type_);
  copy_bytes(bytes_, own.writable_bytes().data());
  return own;
}

Tensor Tensor::cast(DType dtype) const {
  if (dtype == type_.dtype) return *this;
  Tensor result({dtype, shape()});
  for_ranges(count(), 1, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      is_float(type_.dtype) || is_float(dtype) ? result.set_double(i, get_double(i))
                                               : result.set_int(i, get_int(i));
    }
  });
  return result;
}

Tensor Tensor::reshaped(Shape shape) const { return {{dtype(), std::move(shape)}, owner_, bytes_}; }

bool Tensor::operator==(const Tensor& other) const {
  return type_ == other.type_ && (bytes_.empty() || bytes_.data() == other.bytes_.data() ||
                                  std::memcmp(bytes_.data(), other.bytes_.data(), bytes_.size()) == 0);
}

}  // namespace vkfuse
