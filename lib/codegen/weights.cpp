#include "codegen/weights.hpp"
#include "base/digest.hpp"
#include "base/error.hpp"

namespace vkfuse {
namespace {

template <typename T, typename Convert>
void pack_tiles(const WeightMatrix& matrix, const Packing& packing, T* out, Convert convert) {
  const size_t down = matrix.depths.size() / packing.depth;
  const size_t beside = matrix.columns.size() / packing.columns;
  for (const int64_t batch : matrix.batches) {
    const std::span<const float> values = matrix.values.values<float>().subspan(batch);
    for (size_t tile = 0; tile < down * beside; ++tile) {
      const int64_t* columns =
          &matrix.columns[(packing.tiles_along_depth ? tile / down : tile % beside) * packing.columns];
      const int64_t* depths =
          &matrix.depths[(packing.tiles_along_depth ? tile % down : tile / beside) * packing.depth];
      for (const auto& [column, k] : packing.order) {
        *out++ = (columns[column] | depths[k]) < 0 ? T{} : convert(values[columns[column] + depths[k]]);
      }
    }
  }
}

}  // namespace

float WeightMatrix::at(size_t column, size_t k) const {
  return depths[k] < 0 ? 0 : values.values<float>()[columns[column] + depths[k]];
}

WeightMatrix computed_matrix(size_t columns, size_t depth,
                             const std::function<float(size_t, size_t)>& value) {
  WeightMatrix matrix{Tensor({DType::float32, {static_cast<int64_t>(columns * depth)}}), {0}};
  const std::span<float> values = matrix.values.writable_values<float>();
  for (size_t k = 0; k < depth; ++k) matrix.depths.push_back(static_cast<int64_t>(k));
  for (size_t column = 0; column < columns; ++column) {
    matrix.columns.push_back(static_cast<int64_t>(column * depth));
    for (size_t k = 0; k < depth; ++k) values[column * depth + k] = value(column, k);
  }
  return matrix;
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

void pack_weights(WeightMatrix matrix, const Packing& packing, std::span<std::byte> memory) {
  for (Ints* terms : {&matrix.columns, &matrix.depths})
    terms->resize(round_up(static_cast<int64_t>(terms->size()), packing.padding), -1);
  if (packing.storage == Storage::f16) {
    pack_tiles(matrix, packing, reinterpret_cast<uint16_t*>(memory.data()),
               [](float value) { return float_to_half(value); });
  } else {
    pack_tiles(matrix, packing, reinterpret_cast<float*>(memory.data()), std::identity());
  }
}

}  // namespace vkfuse
