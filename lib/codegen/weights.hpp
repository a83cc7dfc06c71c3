#pragma once

#include <functional>

#include "codegen/layout.hpp"

namespace vkfuse {

// Constant weights as matrices, wherever they lie in a tensor: an element's offset is the sum of one term
// each for its batch, its column and its k. A term of -1 stands for a zero.
struct WeightMatrix {
  Tensor values;  // float32
  Ints batches;
  Ints columns;
  Ints depths;

  float at(size_t column, size_t k) const;  // of the first batch
};

// One matrix, whose element is `value(column, k)`.
WeightMatrix computed_matrix(size_t columns, size_t depth, const std::function<float(size_t, size_t)>& value);

// How weights lie in device memory: in tiles, zero-padded to a multiple of `padding` along both sides.
struct Packing {
  int64_t columns = 4;  // of a tile
  int64_t depth = 4;
  int64_t padding = 4;
  bool tiles_along_depth = false;                    // which tiles are neighbours
  std::vector<std::pair<int64_t, int64_t>> order{};  // the column and k of each element of a tile
  Storage storage = Storage::f32;

  std::string text() const;                                        // all of the above
  int64_t elements(int64_t all_columns, int64_t all_depth) const;  // of one batch
};

// Square tiles, whose rows lie along K or else along the columns.
Packing square_tiles(int64_t side, bool tiles_along_depth, bool rows_along_depth, Storage storage);

void pack_weights(WeightMatrix matrix, const Packing& packing, std::span<std::byte> memory);

}  // namespace vkfuse
