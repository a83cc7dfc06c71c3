#pragma once

#include "graph/schema.hpp"

// Weights that stay as small codes, which kernels decode as they load them.

namespace vkfuse {

// The inputs of `dequantize`, whose result is the matrix (code - zero) * scale.
enum EncodedInput : size_t {
  kCodes,       // int32 [rows, words]: fields of "bits", from each word's lowest bit on
  kCodeScales,  // [rows or 1, blocks]
  kCodeZeros,   // int32 [rows or 1, words]: a field of `zero_bits` for each block. Without it, "zero" serves
                // all
};

struct Encoding {
  explicit Encoding(const NodeView& view);

  int64_t bits;
  int64_t columns;
  int64_t block;  // columns that share a scale
  int64_t zero;

  int64_t zero_bits() const { return std::max<int64_t>(bits, 8); }
  int64_t blocks() const { return ceil_div(columns, block); }
};

// The three inputs, on the host.
struct EncodedMatrix {
  explicit EncodedMatrix(const NodeView& view);

  Encoding encoding;
  Tensor codes;
  Tensor scales;
  std::optional<Tensor> zeros;

  int64_t code(int64_t row, int64_t column) const {
    return codes.bits_at(row * codes.shape()[1] * (32 / encoding.bits) + column, encoding.bits);
  }
  double scale(int64_t row, int64_t block) const;
  int64_t zero(int64_t row, int64_t block) const;
};

// int32 [rows, words] of the fields `field(row, column)`.
Tensor packed_fields(int64_t rows, int64_t columns, int64_t bits,
                     const std::function<int64_t(int64_t, int64_t)>& field);

}  // namespace vkfuse
