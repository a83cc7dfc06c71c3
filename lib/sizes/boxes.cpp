#include "sizes/boxes.hpp"

#include <algorithm>
#include <cstring>

namespace vkfuse::sizes {

void copy_box(const Tensor& from, const Shape& extent, Tensor& to, int64_t offset, Workers* workers) {
  if (element_count(extent) == 0) return;
  // The axes from `inner` on are one run of memory in both.
  size_t inner = extent.size();
  int64_t run = 1;
  while (inner > 0) {
    run *= extent[--inner];
    if (extent[inner] != from.shape()[inner] || extent[inner] != to.shape()[inner]) break;
  }
  const size_t unit = size_of(from.dtype());
  const auto copy = [&](int64_t row, int64_t begin, int64_t end) {
    int64_t source = begin;
    int64_t target = offset + begin;
    int64_t source_stride = 1;
    int64_t target_stride = 1;
    int64_t rest = row;
    for (size_t axis = extent.size(); axis-- > 0;) {
      if (axis < inner) {
        source += rest % extent[axis] * source_stride;
        target += rest % extent[axis] * target_stride;
        rest /= extent[axis];
      }
      source_stride *= from.shape()[axis];
      target_stride *= to.shape()[axis];
    }
    std::memcpy(&to.writable_bytes()[target * unit], &from.bytes()[source * unit], (end - begin) * unit);
  };
  in_pieces(workers, element_count(extent), unit, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin / run; row * run < end; ++row)
      copy(row, std::max<int64_t>(begin - row * run, 0), std::min(end - row * run, run));
  });
}

void clear_spare(Tensor& tensor, bool with_zeros, Workers* workers) {
  // All ones is a NaN of any width.
  const auto filler = std::byte(with_zeros || !is_float(tensor.dtype()) ? 0 : 0xFF);
  const std::span<std::byte> bytes = tensor.writable_bytes();
  in_pieces(workers, std::ssize(bytes), 1,
            [&](int64_t begin, int64_t end) { std::fill_n(bytes.data() + begin, end - begin, filler); });
}

}  // namespace vkfuse::sizes
