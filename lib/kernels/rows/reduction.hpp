#pragma once

#include "codegen/sweep.hpp"
#include "kernels/cost.hpp"

namespace vkfuse {

// How teams of threads walk a tensor along some of its axes: a sweep over the kept axes, and steps along the
// reduced ones. The lanes lie along either kind.
struct Reduction {
  Reduction(const Shape& shape, const std::vector<size_t>& axes, std::optional<size_t> lanes);

  std::optional<size_t> lane_axis;
  bool folds_lanes;  // the lanes are not along a kept axis
  Shape reduced;     // the sizes of the reduced axes, and 1 for the others
  Sweep sweep;
  int64_t length = 1;  // in steps

  // The input's position at a step, guarded against a step or a lane past the end.
  Element element(const std::string& value, const Index& step) const;
  Demand demand(int64_t team, int64_t threads, int64_t state_bytes) const;
  // The team and workgroup sizes worth trying.
  std::vector<std::pair<int64_t, int64_t>> teams() const;
  void define(Program& program, int64_t team) const;
};

// The axis along which `value` is cheapest to read, for a reduction along `axes`.
std::optional<size_t> best_reduction_axis(const Task& task, const std::string& value,
                                          const std::vector<size_t>& axes);

}  // namespace vkfuse
