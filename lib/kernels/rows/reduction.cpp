#include "kernels/rows/reduction.hpp"

#include <algorithm>

namespace vkfuse {
namespace {

// The shape with 1 for each axis that is, or is not, among `axes`.
Shape only(Shape shape, const std::vector<size_t>& axes, bool among) {
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (std::binary_search(axes.begin(), axes.end(), axis) != among) shape[axis] = 1;
  }
  return shape;
}

// The reduced axes as steps take them: with the lanes' axis counted in quads.
Shape steps_of(const Reduction& reduction) {
  Shape steps = reduction.reduced;
  if (reduction.lane_axis) steps[*reduction.lane_axis] = ceil_div(steps[*reduction.lane_axis], 4);
  return steps;
}

}  // namespace

Reduction::Reduction(const Shape& shape, const std::vector<size_t>& axes, std::optional<size_t> lanes)
    : lane_axis(lanes),
      folds_lanes(!lanes || std::binary_search(axes.begin(), axes.end(), *lanes)),
      reduced(only(shape, axes, true)),
      sweep(only(shape, axes, false), folds_lanes ? std::nullopt : lanes) {
  length = element_count(steps_of(*this));
}

Element Reduction::element(const std::string& value, const Index& step) const {
  Element result{value, unflatten(step, steps_of(*this)), {{step, length}}};
  if (!lane_axis) {
    result.guards.push_back({Index::lane(), 1});
  } else if (folds_lanes) {
    Index& along = result.position[*lane_axis];
    along = along * 4 + Index::lane();
    if (reduced[*lane_axis] % 4 != 0) result.guards.push_back({along, reduced[*lane_axis]});
  }
  for (size_t axis = 0; axis < reduced.size(); ++axis)
    result.position[axis] = result.position[axis] + sweep.position[axis];
  return result;
}

Demand Reduction::demand(int64_t team, int64_t threads, int64_t state_bytes) const {
  const int64_t steps = ceil_div(length, team);
  const int64_t exchanged = team == 1 ? 0 : 1 + std::min<int64_t>(team, 8) + team / 32;
  // Fewer than four neighbouring teams use only a part of each sector that they load.
  const int64_t waste = folds_lanes ? 1 : std::max<int64_t>(1, sweep.run * team / threads);
  return {.groups = ceil_div(sweep.items(), threads / team),
          .threads = threads,
          .shared_bytes = team == 1 ? 0 : threads * state_bytes,
          .bytes = static_cast<double>(threads * steps * 8 * waste),
          .registers = 48,
          .instructions = static_cast<double>(40 + 12 * steps + 5 * exchanged),
          .accesses = static_cast<double>(steps * waste + exchanged),
          .round_trips = static_cast<double>(ceil_div(steps, 16)) + (team > 1 ? 0.3 : 0)};
}

std::vector<std::pair<int64_t, int64_t>> Reduction::teams() const {
  std::vector<std::pair<int64_t, int64_t>> sizes;
  for (const int64_t team : doublings(1, 1024, length)) {
    for (const int64_t threads : doublings(std::max<int64_t>(team, 32),
                                           std::clamp<int64_t>(4 * team, 256, 1024), team * sweep.items())) {
      sizes.emplace_back(team, threads);
    }
  }
  return sizes;
}

void Reduction::define(Program& program, int64_t team) const {
  program.define({{"LENGTH", length}, {"TEAM", team}, {"FOLD_LANES", folds_lanes}});
  sweep.define(program);
  program.include("team.comp");
}

std::optional<size_t> best_reduction_axis(const Task& task, const std::string& value,
                                          const std::vector<size_t>& axes) {
  const Shape& shape = task.graph->shape_of(value);
  return best_lane_axis(task, shape, std::nullopt, [&](Program& program, size_t axis) {
    const Reduction reduction(shape, axes, axis);
    Function(program).read(value,
                           reduction.element(value, Index::variable("step", reduction.length)).position);
  });
}

}  // namespace vkfuse
