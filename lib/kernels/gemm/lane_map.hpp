#pragma once

#include "base/capabilities.hpp"
#include "codegen/index.hpp"
#include "codegen/program.hpp"

// Which lane holds what, when activations X (rows x depth) meet weights (depth x columns) on cooperative
// matrices. The order of a fragment's depths and columns is free, as long as the packed weights agree, so it
// is chosen to give each lane whole quads. A lane can then fill its part of X by ordinary loads, and run the
// epilogue on its part of the sums, with no trip through shared memory.
namespace vkfuse {

// A lane's part of a fragment, as runs of neighbours in one row.
struct Runs {
  int64_t length = 0;
  int64_t count = 0;
  Ints elements;          // the components of the fragment that make up each run, run after run
  Index row;              // these two are of the variables "lane" and "i", the number of the run
  Index place;            // in the row, counted in runs
  Ints order;             // for each column of the device's fragment, its place in that row
  int64_t held_rows = 0;  // that a lane has a part of. Its runs are spread evenly over them
  int64_t peers = 0;      // the bits in which the numbers of lanes with the same rows differ

  int64_t most_below() const { return row.evaluate("i", count - 1); }  // a lane's first run
};

struct LaneMap {
  bool transposed = false;  // the weights are operand A, and the device computes the transposed sums
  int64_t rows = 0;         // of a fragment
  int64_t columns = 0;
  int64_t depth = 0;
  int64_t unit = 4;          // activations in one load of 8 bytes: 4 halves, or 8 bytes
  Runs x;                    // of a unit, or else of 1
  Runs sums;                 // of 4
  std::optional<Runs> w;     // as X, along the depth, for a second operand that is not packed
  bool shares_rows = false;  // a shuffle can combine each row of X, and of the sums
  // Weights in the order in which lanes load them, eight at a time: the column and depth of each.
  std::vector<std::pair<int64_t, int64_t>> weights;
  int64_t weight_lanes = 0;       // that hold different weights. The others repeat them
  int64_t operand_registers = 0;  // as in MachineModel
  int64_t sum_registers = 0;
  bool prefetches = true;

  bool is_of_bytes() const { return unit == 8; }
  int64_t weight_words() const { return std::ssize(weights) / 8 / weight_lanes; }
  // For fragments of X that the device loads, in its own order of the depths.
  LaneMap in_device_order() const;
};

// Adds lane_fragments.comp, and the macros with which it knows the map.
void define_lanes(Program& program, const LaneMap& map);

// A GLSL uvec2 for `in_order`, with four bits for each of 16 places.
std::string order_table(const Ints& order);

// Null if the device has no matrices, or holds them in a way that these few rules do not describe.
std::optional<LaneMap> lane_map(const Capabilities& capabilities, bool of_bytes = false);

}  // namespace vkfuse
