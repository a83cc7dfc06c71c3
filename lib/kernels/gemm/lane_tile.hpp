#pragma once

#include "kernels/cost.hpp"
#include "kernels/gemm/gemm.hpp"
#include "kernels/gemm/lane_map.hpp"

namespace vkfuse {

// A subgroup's share of a product: the parameters of shaders/gemm/lanes.comp.
struct LaneTile {
  int64_t rows = 16;
  int64_t columns = 16;
  int64_t step_blocks = 1;  // divides the product's blocks
  int64_t split = 1;

  int64_t steps(const Gemm& gemm) const { return gemm.blocks() / step_blocks; }
  // Of a lane, in a subgroup of `lanes`.
  int64_t quads(int64_t lanes) const { return rows * columns / 4 / lanes; }
  // What one subgroup asks of the device, short of the epilogue.
  Demand demand(const Gemm& gemm, const LaneMap& map) const;
  // Adds the weights, load_a and lanes.comp.
  void define(Program& program, const Gemm& gemm, const LaneMap& map) const;
};

// Null unless this product can run on the task's matrices.
std::optional<LaneMap> lanes_for(const Task& task, const Gemm& gemm);

// The values worth trying for `step_blocks`.
Ints step_sizes(const Gemm& gemm);

}  // namespace vkfuse
