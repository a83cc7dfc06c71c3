#include "codegen/layout.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/threads.hpp"

namespace vkfuse {
namespace {

// Of elements: enough to be worth a thread.
constexpr int64_t kPiece = 1 << 19;

// For each element of the stored shape, in order, its row-major index in the value.
Ints rearranged_order(const Layout& layout) {
  Ints order(layout.type.count());
  std::iota(order.begin(), order.end(), int64_t{0});
  const Shape* shape = &layout.type.shape;
  for (const Rearrangement& step : layout.rearrangements) {
    if (!step.permutation.empty()) {
      const Ints strides = strides_of(*shape);
      const Ints before = order;
      for (size_t i = 0; i < order.size(); ++i) {
        int64_t source = 0;
        auto rest = static_cast<int64_t>(i);
        for (size_t axis = step.shape.size(); axis-- > 0; rest /= step.shape[axis]) {
          source += rest % step.shape[axis] * strides[step.permutation[axis]];
        }
        order[i] = before[source];
      }
    }
    shape = &step.shape;
  }
  return order;
}

// Calls visit(index in the value, index in memory) for each element.
template <typename Visit>
void for_each_element(const Layout& layout, const Visit& visit) {
  const int64_t count = layout.type.count();
  if (count == 0) return;
  const Ints order = layout.rearrangements.empty() ? Ints() : rearranged_order(layout);
  const int64_t size = layout.axis ? layout.stored_shape()[*layout.axis] : 1;
  const int64_t inner = layout.axis ? strides_of(layout.stored_shape())[*layout.axis] : count;
  const int64_t rows = count / size;
  const auto visit_piece = [&](size_t piece) {
    const int64_t first = static_cast<int64_t>(piece) * kPiece;
    for (int64_t index = first, end = std::min(count, first + kPiece); index < end;) {
      const int64_t at = index / inner % size;
      const int64_t row = index / inner / size * inner + index % inner;
      int64_t place = (at / layout.block * rows + row) * layout.block + at % layout.block;
      for (const int64_t stop = std::min(end, round_up(index + 1, inner)); index < stop;
           ++index, place += layout.block) {
        visit(order.empty() ? index : order[index], place);
      }
    }
  };
  if (count <= kPiece) return visit_piece(0);
  parallel_for(ceil_div(count, kPiece), visit_piece);
}

bool is_plain_copy(const Layout& layout) {
  return !layout.axis && layout.rearrangements.empty() && stored_type(layout.storage) == layout.type.dtype;
}

template <typename T>
void put(std::span<std::byte> memory, int64_t index, T value) {
  std::memcpy(&memory[index * sizeof(T)], &value, sizeof(T));
}

template <typename T>
T get(std::span<const std::byte> memory, int64_t index) {
  T value;
  std::memcpy(&value, &memory[index * sizeof(T)], sizeof(T));
  return value;
}

}  // namespace

DType stored_type(Storage storage) {
  switch (storage) {
    case Storage::f16: return DType::float16;
    case Storage::i8: return DType::int8;
    case Storage::i32: return DType::int32;
    case Storage::i64: return DType::int64;
    default: return DType::float32;
  }
}

size_t size_of(Storage storage) { return size_of(stored_type(storage)); }

int64_t block_for(int64_t size) { return size > 8 ? 16 : round_up(size, 4); }

Storage word_storage(DType dtype) {
  if (is_float(dtype)) return Storage::f32;
  return is_long(dtype) ? Storage::i64 : Storage::i32;
}

int64_t Layout::elements() const {
  Shape shape = stored_shape();
  if (axis) shape[*axis] = round_up(shape[*axis], block);
  return element_count(shape);
}

uint64_t Layout::bytes() const {
  return std::max<int64_t>(16, round_up(elements() * static_cast<int64_t>(size_of(storage)), 16));
}

void pack(const Tensor& tensor, const Layout& layout, std::span<std::byte> memory) {
  if (is_plain_copy(layout)) {
    std::copy(tensor.bytes().begin(), tensor.bytes().end(), memory.begin());
    return;
  }
  if (layout.axis) std::fill_n(memory.begin(), layout.bytes(), std::byte{0});
  for_each_element(layout, [&](int64_t from, int64_t to) {
    switch (layout.storage) {
      case Storage::f32: put(memory, to, static_cast<float>(tensor.get_double(from))); break;
      case Storage::f16: put(memory, to, float_to_half(static_cast<float>(tensor.get_double(from)))); break;
      case Storage::i8:
        put(memory, to, static_cast<int8_t>(tensor.get_int(from) - byte_offset(tensor.dtype())));
        break;
      case Storage::i32: put(memory, to, static_cast<int32_t>(tensor.get_int(from))); break;
      case Storage::i64: put(memory, to, tensor.get_int(from)); break;
    }
  });
}

void unpack(std::span<const std::byte> memory, const Layout& layout, Tensor& tensor) {
  if (is_plain_copy(layout)) {
    std::copy_n(memory.begin(), tensor.bytes().size(), tensor.writable_bytes().begin());
    return;
  }
  for_each_element(layout, [&](int64_t to, int64_t from) {
    switch (layout.storage) {
      case Storage::f32: tensor.set_double(to, get<float>(memory, from)); break;
      case Storage::f16: tensor.set_double(to, half_to_float(get<uint16_t>(memory, from))); break;
      case Storage::i8: tensor.set_int(to, get<int8_t>(memory, from) + byte_offset(tensor.dtype())); break;
      case Storage::i32: tensor.set_int(to, get<int32_t>(memory, from)); break;
      case Storage::i64: tensor.set_int(to, get<int64_t>(memory, from)); break;
    }
  });
}

}  // namespace vkfuse
