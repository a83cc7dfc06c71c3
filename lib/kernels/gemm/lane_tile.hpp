#pragma once

#include "kernels/gemm/gemm.hpp"
#include "kernels/gemm/lane_map.hpp"

namespace vkfuse {

// The file of shaders/gemm that multiplies.
enum class LaneLoop { lanes, direct, twofold };

// A subgroup's share of a product: the parameters of shaders/gemm/lane_tile.comp.
struct LaneTile {
  int64_t rows = 16;
  int64_t columns = 16;
  int64_t step_blocks = 1;  // divides the product's blocks, or those of one of its `taps`
  int64_t split = 1;
  int64_t taps = 1;  // above 1 for the product's strips, which the first loop cannot take
  LaneLoop loop = LaneLoop::lanes;

  bool is_twofold() const { return loop == LaneLoop::twofold; }
  Variable step(const Gemm& gemm) const { return {"step", steps(gemm)}; }
  int64_t steps(const Gemm& gemm) const { return gemm.blocks() / taps / step_blocks; }
  // Of a lane, in a subgroup of `lanes`.
  int64_t quads(int64_t lanes) const { return rows * columns / 4 / lanes; }
  // Of the whole product, and of the tile.
  int64_t all_lines(const Gemm& gemm) const {
    return taps > 1 && gemm.strips ? gemm.strips->lines(rows / 16) : gemm.row.count;
  }
  int64_t lines() const { return taps > 1 ? 16 : rows; }

  // The block of K that the weights of a step have at this place and tap.
  Index block_at(const Gemm& gemm, const Index& in_step, const Index& tap) const;
  // Adds `uvec4 load_word(batch, column, step, k, tap, word, lane)`, for weights in tiles of so many `words`
  // a lane.
  void define_words(Program& program, const Gemm& gemm, const LaneMap& map, const Address& weights,
                    int64_t words) const;

  // What one subgroup asks of the device, short of the epilogue.
  Demand demand(const Gemm& gemm, const LaneMap& map) const;
  // Adds the operands, `start_product` and `end_product`.
  void define(Program& program, const Gemm& gemm, const LaneMap& map) const;
};

// Null unless this product can run on the task's matrices, in halves.
std::optional<LaneMap> lanes_for(const Task& task, const Gemm& gemm);

// The values worth trying for `step_blocks`.
Ints step_sizes(const Gemm& gemm, int64_t taps = 1);

}  // namespace vkfuse
