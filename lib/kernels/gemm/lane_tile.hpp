#pragma once

#include "kernels/gemm/gemm.hpp"
#include "kernels/gemm/lane_map.hpp"

namespace vkfuse {

// How the activations reach the lanes. Each has its loop in shaders/gemm.
enum class LaneLoop { lanes, direct, patch };

// A variable as the sum of a lane's own start, and of an offset that is a constant once loops are unrolled.
struct Offset {
  Variable start;
  Variable offset;

  Offset(const Variable& whole, const std::string& name, int64_t most)
      : start{whole.name, whole.count - most}, offset{name, most + 1, true} {}
  Index index() const { return start.index() + offset.index(); }
};

class Patch;

// A subgroup's share of a product: the parameters of shaders/gemm/lane_tile.comp.
struct LaneTile {
  int64_t rows = 16;
  int64_t columns = 16;
  int64_t step_blocks = 1;  // divides the product's blocks
  int64_t split = 1;
  LaneLoop loop = LaneLoop::lanes;
  bool is_twofold = false;
  bool moves_back = false;  // where it would reach past the product's end
  bool is_hybrid = false;   // the device loads each fragment of X from a patch, where its rows lie evenly
  int64_t rolled = 1;       // the rows of a kernel that share those fragments

  Variable step(const Gemm& gemm) const { return {"step", steps(gemm)}; }
  int64_t steps(const Gemm& gemm) const { return gemm.blocks() / step_blocks; }
  // Of a lane, in a subgroup of `lanes`.
  int64_t quads(int64_t lanes) const { return rows * columns / 4 / lanes; }
  // Whether all its rows are among so many.
  bool is_whole(int64_t all_rows) const { return moves_back && rows <= all_rows; }
  Offset row(const Variable& all, const LaneMap& map, const Runs& runs) const {
    return {all, "below", is_whole(all.count) ? rows - map.rows + runs.most_below() : 0};
  }
  Offset column_fragment(const Gemm& gemm, const LaneMap& map) const {
    return {{"column", round_up(gemm.columns, 16) / map.columns},
            "beside",
            moves_back ? columns / map.columns - 1 : 0};
  }
  // The blocks of the depth that it loads before it needs them, in `rolled` at a time.
  int64_t ahead(const LaneMap& map) const;

  // Adds `uvec4 load_wordSUFFIX(batch, column, beside, step, k, word, lane)`, for weights in tiles of so many
  // `words` a lane.
  void define_words(Program& program, const Gemm& gemm, const LaneMap& map, const Address& weights,
                    int64_t words, std::string_view suffix = "") const;
  // The same for the product's own weights, as halves.
  void define_halves(Program& program, const Gemm& gemm, const LaneMap& map,
                     std::string_view suffix = "") const;

  // What one subgroup asks of the device, short of the epilogue.
  Demand demand(const Gemm& gemm, const LaneMap& map) const;
  // Adds the operands, `start_product` and `end_product`.
  void define(Program& program, const Gemm& gemm, const LaneMap& map, const Patch* patch = nullptr) const;

 private:
  struct Work {
    double instructions = 0;
    double x_loads = 0;
    double w_loads = 0;
  };

  Work block_work(const Gemm& gemm, const LaneMap& map) const;
  int64_t registers(const Gemm& gemm, const LaneMap& map) const;
  double round_trips(const Gemm& gemm, const LaneMap& map, double x_loads) const;
};

// Null unless this product can run on the task's matrices.
std::optional<LaneMap> lanes_for(const Task& task, const Gemm& gemm);

// The values worth trying for `step_blocks`.
Ints step_sizes(const Gemm& gemm);

}  // namespace vkfuse
