#include "sizes/boxes.hpp"

#include <algorithm>
#include <cstring>

namespace vkfuse::sizes {

void copy_box(const Tensor& from, const Shape& extent, Tensor& to, int64_t offset) {
  if (element_count(extent) == 0) return;
  // The axes from `inner` on are one run of memory in both.
  size_t inner = extent.size();
  int64_t run = 1;
  while (inner > 0) {
    run *= extent[--inner];
    if (extent[inner] != from.shape()[inner] || extent[inner] != to.shape()[inner]) break;
  }
  const size_t unit = size_of(from.dtype());
  for (int64_t row = 0, rows = element_count(extent) / run; row < rows; ++row) {
    int64_t source = 0;
    int64_t target = offset;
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
    std::memcpy(&to.writable_bytes()[target * unit], &from.bytes()[source * unit], run * unit);
  }
}

void clear_spare(Tensor& tensor, bool with_zeros) {
  // All ones is a NaN of any width.
  std::ranges::fill(tensor.writable_bytes(), std::byte(with_zeros || !is_float(tensor.dtype()) ? 0 : 0xFF));
}

}  // namespace vkfuse::sizes
