#include "graph/encoding.hpp"

#include "base/error.hpp"
#include "base/threads.hpp"
#include "graph/ops/support.hpp"

namespace vkfuse {

Encoding::Encoding(const NodeView& view)
    : bits(positive_attr(view.node(), "bits")),
      columns(positive_attr(view.node(), "columns")),
      block(view.node().has_attr("block") ? positive_attr(view.node(), "block") : columns),
      zero(view.node().int_attr("zero", 0)) {
  if (bits != 2 && bits != 4 && bits != 8 && bits != 16) unsupported("codes of {} bits", bits);
}

EncodedMatrix::EncodedMatrix(const NodeView& view)
    : encoding(view), codes(view.value(kCodes)), scales(view.value(kCodeScales)) {
  if (view.node().has_input(kCodeZeros)) zeros = view.value(kCodeZeros);
}

double EncodedMatrix::scale(int64_t row, int64_t block) const {
  return scales.get_double(row % scales.shape()[0] * scales.shape()[1] + block);
}

int64_t EncodedMatrix::zero(int64_t row, int64_t block) const {
  if (!zeros) return encoding.zero;
  const int64_t bits = encoding.zero_bits();
  return zeros->bits_at(row % zeros->shape()[0] * zeros->shape()[1] * (32 / bits) + block, bits);
}

Tensor packed_fields(int64_t rows, int64_t columns, int64_t bits,
                     const std::function<int64_t(int64_t, int64_t)>& field) {
  const int64_t width = ceil_div(columns * bits, 32);
  Tensor packed({DType::int32, {rows, width}});
  const std::span<uint32_t> words = packed.writable_values<uint32_t>();
  for_ranges(rows, 4 * columns, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      for (int64_t column = 0; column < columns; ++column)
        words[row * width + column * bits / 32] |= static_cast<uint32_t>(field(row, column))
                                                   << (column * bits % 32);
    }
  });
  return packed;
}

}  // namespace vkfuse
