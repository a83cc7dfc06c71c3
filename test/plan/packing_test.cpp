#include "codegen/weights.hpp"
#include "graph/graph_text.hpp"
#include "reference/elements.hpp"
#include "support/catch.hpp"

using namespace vkfuse;

TEST_CASE("each weight lands in its tile, across the blocks in which it is read") {
  constexpr int64_t kBatches = 2;
  const auto [columns, depth] =
      GENERATE(std::pair<int64_t, int64_t>(3, 5), std::pair<int64_t, int64_t>(275, 530));
  const bool is_transposed = GENERATE(false, true);
  const Packing packing =
      GENERATE(square_tiles(4, false, false, Storage::f32), square_tiles(16, true, true, Storage::f16));
  // The last element is missing, and so is one k.
  const Tensor values = random_tensor({DType::float32, {kBatches * columns * depth - 1}}, 1);
  const Ints across = reference::steps(columns, is_transposed ? depth : 1);
  Ints down = reference::steps(depth, is_transposed ? 1 : columns);
  down[1] = -1;

  Tensor got({stored_type(packing.storage), {kBatches * packing.elements(columns, depth)}});
  pack_weights(gathered_matrix(values, reference::steps(kBatches, columns * depth), across, down), packing,
               got.writable_bytes());

  Tensor want(got.type());
  const int64_t side = packing.columns;
  int64_t at = 0;
  for (int64_t batch = 0; batch < kBatches; ++batch) {
    for (int64_t tile = 0; tile < ceil_div(columns, side) * ceil_div(depth, side); ++tile) {
      const int64_t run = ceil_div(packing.tiles_along_depth ? depth : columns, side);
      const auto [left, top] =
          packing.tiles_along_depth ? std::pair(tile / run, tile % run) : std::pair(tile % run, tile / run);
      for (const auto& [i, j] : packing.order) {
        const int64_t column = left * side + i;
        const int64_t k = top * side + j;
        const bool is_inside = column < columns && k < depth && k != 1;
        const int64_t offset =
            is_inside ? batch * columns * depth + across[column] + down[k] : values.count();
        want.set_double(at++, offset < values.count() ? values.get_double(offset) : 0);
      }
    }
  }
  CHECK(std::ranges::equal(got.bytes(), want.bytes()));
}
