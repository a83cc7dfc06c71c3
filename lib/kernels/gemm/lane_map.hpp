#pragma once

#include "base/capabilities.hpp"
#include "codegen/index.hpp"

// Which lane holds what, when activations X (rows x depth) meet weights (depth x columns) on cooperative
// matrices. The order of a fragment's depths and columns is free, as long as the packed weights agree, so it
// is chosen to give each lane whole quads. A lane can then fill its part of X by ordinary loads, and run the
// epilogue on its part of the sums, with no trip through shared memory.
namespace vkfuse {

// A lane's part of a fragment, as runs of neighbours in one row.
struct Runs {
  int64_t length = 0;
  int64_t count = 0;
  Ints elements;  // the components of the fragment that make up each run, run after run
  Index row;      // these two are of the variables "lane" and "i", the number of the run
  Index place;    // in the row, counted in runs
  Ints order;     // for each column of the device's fragment, its place in that row
};

struct LaneMap {
  bool transposed = false;  // the weights are operand A, and the device computes the transposed sums
  int64_t rows = 0;         // of a fragment
  int64_t columns = 0;
  int64_t depth = 0;
  Runs x;     // of 4, or else of 1
  Runs sums;  // of 4
  // Weights in the order in which lanes load them, eight at a time: the column and depth of each.
  std::vector<std::pair<int64_t, int64_t>> weights;
};

// Null if the device has no matrices, or holds them in a way that these few rules do not describe.
std::optional<LaneMap> lane_map(const Capabilities& capabilities);

}  // namespace vkfuse
