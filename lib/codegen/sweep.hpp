#pragma once

#include "codegen/epilogue.hpp"

namespace vkfuse {

// Visits a shape in quads along one axis, and in rows along the others (shaders/common/sweep.comp).
struct Sweep {
  Sweep(const Shape& shape, std::optional<size_t> axis);

  std::optional<size_t> axis;
  Variable quad{"quad"};
  Variable row{"row"};
  int64_t run = 1;  // quads that are neighbours in memory
  Position position;

  int64_t items() const { return round_up(quad.count, run) * row.count; }
  Site site(const std::string& value) const { return {{quad, row}, position, axis, value}; }
  void define(Program& program) const;
};

// The axis of `shape` along which lanes make `write` cheapest, or none if there is only one element.
std::optional<size_t> best_lane_axis(const Task& task, const Shape& shape, std::optional<size_t> wanted,
                                     const std::function<void(Program&, size_t axis)>& write);

}  // namespace vkfuse
