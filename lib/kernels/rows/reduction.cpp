#include "kernels/rows/reduction.hpp"
#include "codegen/expression.hpp"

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

Demand Reduction::demand(const Teams& teams, int64_t state_bytes) const {
  const auto [team, threads, parts] = teams;
  const int64_t turns = steps(teams) + (parts > 1 ? ceil_div(parts, team) : 0);
  const int64_t exchanged = team == 1 ? 0 : 1 + std::min<int64_t>(team, 8) + team / 32;
  // Fewer than four neighbouring teams use only a part of each sector that they load.
  const int64_t waste = folds_lanes ? 1 : std::max<int64_t>(1, sweep.run * team / threads);
  return {.groups = groups(teams) * parts,
          .threads = threads,
          .shared_bytes = team == 1 ? 0 : threads * state_bytes,
          .bytes = static_cast<double>(threads * turns * 8 * waste),
          .registers = 48,
          .instructions = static_cast<double>(40 + 12 * turns + 5 * exchanged),
          .accesses = static_cast<double>(turns * waste + exchanged),
          .round_trips = static_cast<double>(ceil_div(turns, 16)) + (team > 1 ? 0.3 : 0),
          .rounds = parts > 1 ? 2 : 1};
}

std::vector<Teams> Reduction::teams(const Capabilities& capabilities) const {
  constexpr int64_t kLeastStepsOfAPart = 64;
  constexpr int64_t kFullUnit = 4096;  // threads
  std::vector<Teams> all;
  for (const int64_t team : doublings(1, 1024, length)) {
    for (const int64_t threads : doublings(std::max<int64_t>(team, 32),
                                           std::clamp<int64_t>(4 * team, 256, 1024), team * sweep.items())) {
      all.push_back({team, threads});
      if (team < 16 || threads > 256) continue;
      // More parts than fill the device serve only to keep the loops short.
      const int64_t useful =
          std::max(kFullUnit * capabilities.compute_units / (team * sweep.items()), length / team / 512);
      for (int64_t parts = 4;
           parts <= std::min({useful, length / std::max(team, kLeastStepsOfAPart), 16 * team}); parts *= 4)
        all.push_back({team, threads, parts});
    }
  }
  return all;
}

void Reduction::define(Program& program, const Teams& teams, int64_t totals) const {
  program.define({{"LENGTH", length},
                  {"TEAM", teams.team},
                  {"FOLD_LANES", folds_lanes},
                  {"PARTS", teams.parts},
                  {"PART_GROUPS", groups(teams)},
                  {"STEPS", steps(teams)}});
  if (teams.parts > 1)
    program.add_scratch(2 * totals * teams.parts * groups(teams) * (teams.threads / teams.team));
  sweep.define(program);
  program.include("team.comp");
  program.include("parts.comp");
}

void define_state_words(Program& program, const std::string& first, const std::string& second,
                        const std::string& state) {
  program.define("FIRST_WORD(state)", first);
  program.define("SECOND_WORD(state)", second);
  program.define("STATE_OF(first, second)", state);
}

void define_number_state(Program& program, DType dtype) {
  program.define("State", vector_type(dtype));
  if (is_float(dtype))
    return define_state_words(program, "floatBitsToUint(state)", "uvec4(0u)", "uintBitsToFloat(first)");
  if (!is_long(dtype)) return define_state_words(program, "uvec4(state)", "uvec4(0u)", "ivec4(first)");
  define_state_words(program, "state.low", "uvec4(state.high)", "long4(first, ivec4(second))");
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
