#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "base/shape.hpp"

namespace vkfuse {

// A dense row-major array on the host. Copies share their bytes, so only a tensor's maker writes to it.
// A half is stored as its uint16_t bits, and a bool as a byte that is 0 or 1.
class Tensor {
 public:
  Tensor() = default;
  // Filled with zeros.
  explicit Tensor(TensorType type);
  // Borrows `bytes`, which `owner` keeps alive, or copies them if they are misaligned. Throws if the size is
  // wrong.
  Tensor(TensorType type, const std::shared_ptr<const void>& owner, std::span<const std::byte> bytes);

  static Tensor from_doubles(TensorType type, const std::vector<double>& values);
  static Tensor from_ints(TensorType type, const Ints& values);
  static Tensor scalar(DType dtype, double value) { return from_doubles({dtype, {}}, {value}); }
  // An int64 list, such as a shape or axes.
  static Tensor list(const Ints& values);

  const TensorType& type() const { return type_; }
  DType dtype() const { return type_.dtype; }
  const Shape& shape() const { return type_.shape; }
  int64_t count() const { return static_cast<int64_t>(bytes_.size() / size_of(dtype())); }

  std::span<const std::byte> bytes() const { return bytes_; }
  std::span<std::byte> writable_bytes() { return {const_cast<std::byte*>(bytes_.data()), bytes_.size()}; }
  template <typename T>
  std::span<const T> values() const {
    return {reinterpret_cast<const T*>(bytes_.data()), bytes_.size() / sizeof(T)};
  }
  template <typename T>
  std::span<T> writable_values() {
    return {reinterpret_cast<T*>(writable_bytes().data()), bytes_.size() / sizeof(T)};
  }

  // One element of any type, converted as by a cast: a float truncates toward zero and saturates at the
  // range of int32 (of int64 for int64), NaN gives 0, integers wrap, and nonzero is true.
  double get_double(int64_t index) const;
  int64_t get_int(int64_t index) const;
  void set_double(int64_t index, double value);
  void set_int(int64_t index, int64_t value);

  std::vector<double> to_doubles() const;
  Ints to_ints() const;
  // Whether a copy keeps the bytes alive.
  bool is_owned() const { return owner_ != nullptr; }

  // With bytes of its own.
  Tensor copy() const;
  Tensor cast(DType dtype) const;
  // Shares the bytes. Throws if the count differs.
  Tensor reshaped(Shape shape) const;

  // The same bytes as another type of the same size.
  Tensor reinterpreted(TensorType type) const { return {std::move(type), owner_, bytes_}; }
  // Field `index`, of 1, 2, 4, 8 or 16 bits, counted from the lowest bit of the first byte.
  int64_t bits_at(int64_t index, int64_t bits) const {
    if (bits == 16) return values<uint16_t>()[index];
    return values<uint8_t>()[index * bits / 8] >> (index * bits % 8) & ((1 << bits) - 1);
  }

  // The same type and the same bits.
  bool operator==(const Tensor& other) const;

 private:
  TensorType type_{DType::float32, {0}};
  std::shared_ptr<const void> owner_;
  std::span<const std::byte> bytes_;
};

using Names = std::vector<std::string>;
using Tensors = std::map<std::string, Tensor>;

// Returns the end of the copy. GCC 12's std::ranges::copy takes constant bytes one at a time.
inline std::byte* copy_bytes(std::span<const std::byte> from, std::byte* to) {
  return std::copy(from.begin(), from.end(), to);
}

}  // namespace vkfuse
