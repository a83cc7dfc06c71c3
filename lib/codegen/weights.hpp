#pragma once

#include <algorithm>
#include <array>
#include <functional>

#include "codegen/layout.hpp"

namespace vkfuse {

// Weights are read in blocks, which stay in the cache however the matrix lies. A row has a fixed length, so
// that the compiler vectorizes the loops over it.
constexpr int64_t kBlockColumns = 16;
constexpr int64_t kMostBlockRows = 256;
template <typename T>
using BlockRow = std::array<T, kBlockColumns>;

struct WeightBlock {
  int64_t batch;
  int64_t column;  // the first, as is
  int64_t k;
  std::span<BlockRow<float>> rows;
};

// Constant weights as `batches` matrices.
struct WeightMatrix {
  int64_t batches;
  int64_t columns;
  int64_t depth;
  // Sets a block's rows, with zeros past the edges. Any thread may call it.
  std::function<void(const WeightBlock&)> read;
};

// An element's offset in `values` is the sum of one term each for its batch, its column and its k. A negative
// term, or an offset past the end, stands for a zero.
WeightMatrix gathered_matrix(const Tensor& values, Ints batches, Ints columns, Ints depths);

// Covers a depth that is rounded up to `padding`, on all cores. The blocks of one column come on one thread,
// in the order of K.
void for_each_block(const WeightMatrix& matrix, int64_t padding,
                    const std::function<void(const WeightBlock&)>& visit);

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

// Lays blocks into their tiles, whose sides must divide 16. A tile may have several parts, one after another.
class Tiler {
 public:
  Tiler(const WeightMatrix& matrix, const Packing& packing, int64_t parts = 1);

  // `rows` stand for those of the block.
  template <typename T>
  void write(const WeightBlock& block, const BlockRow<T>* rows, T* memory, int64_t part = 0) const {
    const int64_t first = block.column / packing_.columns;
    const int64_t end = std::min(first + kBlockColumns / packing_.columns, beside_);
    for (int64_t k = 0; k < std::ssize(block.rows); k += packing_.depth) {
      const int64_t down = (block.k + k) / packing_.depth;
      for (int64_t across = first; across < end; ++across) {
        const int64_t tile = block.batch * down_ * beside_ +
                             (packing_.tiles_along_depth ? across * down_ + down : down * beside_ + across);
        T* out = memory + (tile * parts_ + part) * std::ssize(packing_.order);
        const int64_t left = (across - first) * packing_.columns;
        for (const auto& [column, row] : packing_.order) *out++ = rows[k + row][left + column];
      }
    }
  }

 private:
  Packing packing_;
  int64_t parts_;
  int64_t down_;  // tiles
  int64_t beside_;
};

void pack_weights(const WeightMatrix& matrix, const Packing& packing, std::span<std::byte> memory);

}  // namespace vkfuse
