#pragma once

#include <optional>
#include <span>

#include "base/tensor.hpp"

namespace vkfuse {

// An element in device memory. bool and narrow integers travel as int32, unless they are many bytes, and
// int64 as two words.
enum class Storage { f32, f16, i8, i32, i64 };

// How much lower a byte of this type is stored, so that it has a sign.
constexpr int byte_offset(DType dtype) { return dtype == DType::uint8 ? 128 : 0; }

DType stored_type(Storage storage);
size_t size_of(Storage storage);

// One step from a value's coordinates toward those in which it is stored: a reshape to `shape`, or, with a
// permutation, a transpose whose result has that shape.
struct Rearrangement {
  Shape shape;
  std::vector<size_t> permutation;

  bool operator==(const Rearrangement&) const = default;
};

// How a value lies in device memory. With no `axis` it is dense and row-major. With one it is blocked:
// [axis / block][the other axes, in order][axis % block], and the padding of the last block holds zeros. A
// block of 16 makes every 16 x 16 matrix fragment contiguous.
struct Layout {
  TensorType type;
  Storage storage = Storage::f32;
  std::vector<Rearrangement> rearrangements;  // `axis` is one of the last of these shapes
  std::optional<size_t> axis;
  int64_t block = 1;

  const Shape& stored_shape() const {
    return rearrangements.empty() ? type.shape : rearrangements.back().shape;
  }
  int64_t elements() const;  // with padding
  uint64_t bytes() const;    // a multiple of 16, and never zero
  bool operator==(const Layout&) const = default;
};

// The block for an axis of this size: 16, or less where that would be mostly padding.
int64_t block_for(int64_t size);
// The storage of at least 32 bits that holds every value of a type, as inputs and outputs use.
Storage word_storage(DType dtype);

// Copy a tensor of `layout.type` to and from `layout.bytes()` bytes of device memory. Neither allocates for
// a dense layout, which is what transfers use.
void pack(const Tensor& tensor, const Layout& layout, std::span<std::byte> memory);
void unpack(std::span<const std::byte> memory, const Layout& layout, Tensor& tensor);

}  // namespace vkfuse
