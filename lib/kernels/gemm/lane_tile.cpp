#include "kernels/gemm/lane_tile.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "codegen/fragments.hpp"

namespace vkfuse {
namespace {

void define_runs(Program& program, const std::string& prefix, const Runs& runs) {
  const auto of_run = [](const Index& index) {
    return "(" + index.with("i", Index::variable("(i)", 256)).glsl() + ")";
  };
  program.define(prefix + "_RUNS", runs.count);
  program.define(prefix + "_ROW(i)", of_run(runs.row));
  program.define(prefix + "_PLACE(i)", of_run(runs.place));
  program.add_code(
      fmt::format("const int {}_ELEMENTS[] = int[]({});", prefix, fmt::join(runs.elements, ", ")));
}

}  // namespace

Demand LaneTile::demand(const Gemm& gemm, const LaneMap& map) const {
  const int64_t trips = ceil_div(steps(gemm), split);
  const int64_t m = rows / 16;
  const int64_t n = columns / 16;
  // A fragment of activations is two quads of each lane.
  const double quads = 2.0 * static_cast<double>(m * 4 / map.x.length);
  const double gathering = (gemm.a_loads > 1 ? 12 * gemm.a_loads
                            : gemm.taps > 1  ? 8
                                             : 3) *
                               static_cast<double>(gemm.a.size()) +
                           (gemm.norm ? 14 : 0);
  const double block = quads * gathering + static_cast<double>(2 * m + 2 * n + 2 * m * n);
  const auto blocks = static_cast<double>(trips * step_blocks);
  const auto setup = static_cast<double>(30 + 2 * m * (gemm.taps > 1 ? 12 : 3) + 4 * m * n);
  return {.matrix_macs = blocks * static_cast<double>(rows * columns * 16),
          .registers =
              24 + 8 * m * n + 4 * step_blocks * (m + n) + 2 * m * (gemm.taps > 1 || gemm.norm ? 3 : 1) + n,
          .instructions = setup + blocks * block,
          .accesses = blocks * (quads * gemm.a_loads + 2 * static_cast<double>(n)),
          .round_trips = static_cast<double>(trips) *
                         std::max(1.0, quads * gemm.a_loads * static_cast<double>(step_blocks) / 48),
          .code = setup + static_cast<double>(std::min<int64_t>(trips, 2) * step_blocks) * block};
}

void LaneTile::define(Program& program, const Gemm& gemm, const LaneMap& map) const {
  program.use_matrices();
  const Variable step{"step", steps(gemm)};
  const Variable block{"block", step_blocks};
  const Variable quad{"quad", 4};
  const Index k = (step.index() * step_blocks + block.index()) * 16 + quad.index() * 4;
  define_halves_load(program, "load_a", {gemm.batch, gemm.row, step, block, quad}, 4,
                     [&](const Index& lane) { return gemm.a_at(gemm.row.index(), k + lane); });
  const Address weights =
      add_weights(program, gemm, {map.columns, map.depth, 16, true, map.weights, Storage::f16});
  program.define("WEIGHTS(word)",
                 fmt::format("{}[{}]", program.array(weights, 8), program.subscript(weights, 8, "word")));
  define_runs(program, "X", map.x);
  define_runs(program, "SUM", map.sums);
  program.define(
      {{"TRANSPOSED", map.transposed},
       {"X_ROWS", map.rows},
       {"X_RUN", map.x.length},
       {"W_COLUMNS", map.columns},
       {"W_WORDS", static_cast<int64_t>(map.weights.size()) / 8 / program.task().capabilities->subgroup_size},
       {"PRODUCT_QUADS", gemm.quad().count},
       {"TILE_ROWS", rows},
       {"TILE_COLUMNS", columns},
       {"STEPS", step.count},
       {"STEP_BLOCKS", step_blocks},
       {"SPLIT", split},
       {"NORMALIZED", gemm.norm.has_value()}});
  program.include("lanes.comp");
}

std::optional<LaneMap> lanes_for(const Task& task, const Gemm& gemm) {
  return task.halves && gemm.weights ? lane_map(*task.capabilities) : std::nullopt;
}

Ints step_sizes(const Gemm& gemm) {
  Ints sizes;
  for (int64_t size = 1; size <= 12; ++size) {
    if (gemm.blocks() % size == 0) sizes.push_back(size);
  }
  return sizes;
}

}  // namespace vkfuse
