#include "codegen/sweep.hpp"

#include <utility>

namespace vkfuse {

Sweep::Sweep(const Shape& shape, std::optional<size_t> lane_axis) : axis(lane_axis) {
  Shape rows = shape;
  if (axis) {
    quad.count = ceil_div(std::exchange(rows[*axis], 1), 4);
    run = std::min<int64_t>(quad.count, 4);
  }
  row.count = element_count(rows);
  position = unflatten(row.index(), rows);
  if (axis) position[*axis] = quad.lanes();
}

void Sweep::define(Program& program) const {
  program.define("QUADS", quad.count);
  program.define("ROWS", row.count);
  program.define("RUN", run);
  program.include("sweep.comp");
}

std::optional<size_t> best_lane_axis(const Task& task, const Shape& shape, std::optional<size_t> wanted,
                                     const std::function<void(Program&, size_t)>& write) {
  // A reader that wanted another axis makes four loads for one.
  constexpr int64_t kReaderPenalty = 4;
  std::optional<size_t> best;
  double best_cost = 0;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    Program trial(task);
    write(trial, axis);
    const int64_t accesses = trial.accesses() + (wanted.value_or(axis) == axis ? 0 : kReaderPenalty);
    const double cost =
        static_cast<double>(accesses * round_up(shape[axis], 4)) / static_cast<double>(shape[axis]);
    // Padding alone is a small matter beside a later axis, which keeps more of the value contiguous.
    if (!best || cost < 0.9 * best_cost) {
      best = axis;
      best_cost = cost;
    }
  }
  return best;
}

}  // namespace vkfuse
