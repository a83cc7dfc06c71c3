#include "codegen/weights.hpp"

#include <cstring>

#include "base/digest.hpp"
#include "base/error.hpp"
#include "base/threads.hpp"

namespace vkfuse {

WeightMatrix gathered_matrix(const Tensor& values, Ints batches, Ints columns, Ints depths) {
  WeightMatrix matrix{std::ssize(batches), std::ssize(columns), std::ssize(depths)};
  const int64_t end = values.count();
  columns.resize(round_up(matrix.columns, kBlockColumns), -1);
  for (Ints* terms : {&batches, &columns, &depths})
    std::ranges::replace_if(
        *terms, [](int64_t term) { return term < 0; }, end);
  matrix.read = [=, source = values.cast(DType::float32)](const WeightBlock& block) {
    const float* const all = source.values<float>().data();
    const std::span across(&columns[block.column], kBlockColumns);
    const int64_t last = std::ranges::max(across);
    const bool is_run =
        std::ranges::adjacent_find(across, [](int64_t a, int64_t b) { return b != a + 1; }) == across.end();
    int64_t k = block.k;
    for (BlockRow<float>& row : block.rows) {
      const int64_t start = k < std::ssize(depths) ? batches[block.batch] + depths[k++] : end;
      if (is_run && start + last < end) {
        std::memcpy(row.data(), all + start + across[0], sizeof(row));
      } else {
        for (int64_t i = 0; i < kBlockColumns; ++i)
          row[i] = start + across[i] < end ? all[start + across[i]] : 0;
      }
    }
  };
  return matrix;
}

void for_each_block(const WeightMatrix& matrix, int64_t padding,
                    const std::function<void(const WeightBlock&)>& visit) {
  // Blocks beside each other share their pages, if the columns lie along the memory.
  constexpr int64_t kBand = 16 * kBlockColumns;
  const int64_t bands = ceil_div(matrix.columns, kBand);
  const int64_t depth = round_up(matrix.depth, padding);
  for_ranges(matrix.batches * bands, std::min(matrix.columns, kBand) * depth,
             [&](int64_t begin, int64_t end) {
               std::vector<BlockRow<float>> rows(std::min(depth, kMostBlockRows));
               for (int64_t band = begin; band < end; ++band) {
                 const int64_t first = band % bands * kBand;
                 for (int64_t k = 0; k < depth; k += kMostBlockRows) {
                   for (int64_t column = first; column < std::min(first + kBand, matrix.columns);
                        column += kBlockColumns) {
                     const WeightBlock block{band / bands, column, k,
                                             std::span(rows).first(std::min(depth - k, kMostBlockRows))};
                     matrix.read(block);
                     visit(block);
                   }
                 }
               }
             });
}

std::string Packing::text() const {
  return fmt::format("tiles {} {} {} {} {} {}", columns, depth, padding, tiles_along_depth,
                     name_of(stored_type(storage)), to_string(digest_of(std::as_bytes(std::span(order)))));
}

int64_t Packing::elements(int64_t all_columns, int64_t all_depth) const {
  return round_up(all_columns, padding) / columns * (round_up(all_depth, padding) / depth) *
         static_cast<int64_t>(order.size());
}

Packing square_tiles(int64_t side, bool tiles_along_depth, bool rows_along_depth, Storage storage) {
  Packing packing{side, side, side, tiles_along_depth, {}, storage};
  for (int64_t row = 0; row < side; ++row) {
    for (int64_t i = 0; i < side; ++i)
      packing.order.push_back(rows_along_depth ? std::pair{row, i} : std::pair{i, row});
  }
  return packing;
}

Tiler::Tiler(const WeightMatrix& matrix, const Packing& packing, int64_t parts)
    : packing_(packing),
      parts_(parts),
      down_(round_up(matrix.depth, packing.padding) / packing.depth),
      beside_(round_up(matrix.columns, packing.padding) / packing.columns) {}

void pack_weights(const WeightMatrix& matrix, const Packing& packing, std::span<std::byte> memory) {
  const Tiler tiler(matrix, packing);
  for_each_block(matrix, packing.padding, [&](const WeightBlock& block) {
    if (packing.storage != Storage::f16)
      return tiler.write(block, block.rows.data(), reinterpret_cast<float*>(memory.data()));
    std::array<BlockRow<uint16_t>, kMostBlockRows> halves;
    for (size_t k = 0; k < block.rows.size(); ++k) {
      for (int64_t i = 0; i < kBlockColumns; ++i) halves[k][i] = float_to_half(block.rows[k][i]);
    }
    tiler.write(block, halves.data(), reinterpret_cast<uint16_t*>(memory.data()));
  });
}

}  // namespace vkfuse
