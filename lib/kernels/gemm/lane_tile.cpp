#include "kernels/gemm/lane_tile.hpp"

#include "codegen/fragments.hpp"
#include "kernels/gemm/bytes.hpp"
#include "kernels/gemm/encoded.hpp"
#include "kernels/gemm/patch.hpp"
#include "kernels/gemm/twofold.hpp"

namespace vkfuse {
namespace {

// Adds `load_a(batch, row, below, step, block, quad)`.
void define_activations(Program& program, const Gemm& gemm, const LaneTile& tile, const LaneMap& map) {
  const Offset row = tile.row(gemm.row, map, map.x);
  const Variable block{"block", tile.step_blocks, true};
  const Variable quad{"quad", 4};
  const Variables variables{gemm.batch, row.start, row.offset, tile.step(gemm), block, quad};
  const Index k = (tile.step(gemm).index() * tile.step_blocks + block.index()) * gemm.block_depth() +
                  quad.index() * (gemm.block_depth() / 4);
  if (gemm.stage_row) {
    gemm.stage_row(program);
    return program.add_code(fmt::format("Staged load_a({}) {{ return staged_row[{}]; }}\n",
                                        parameters(variables), (k / 4).glsl()));
  }
  const auto elements = [&](const Index& lane) { return gemm.a_at(row.index(), k + lane); };
  if (gemm.zero_byte)
    return define_bytes_load(program, "load_a", variables, elements(Index::lane(8))[0], *gemm.zero_byte);
  if (tile.is_twofold) return define_floats_load(program, "load_a", variables, elements(Index::lane()));
  define_halves_load(program, "load_a", variables, 4, elements);
}

// Adds `Weights`, `load_weights` and what multiplies them.
void define_weights(Program& program, const Gemm& gemm, const LaneTile& tile, const LaneMap& map) {
  if (tile.is_twofold) return define_twofold(program, gemm, tile, map);
  if (gemm.zero_byte) return define_byte_weights(program, gemm, tile, map);
  if (gemm.encoded) return define_encoded(program, gemm, tile, map);
  if (!gemm.weights) {
    const Variable column{"column", round_up(gemm.columns, 16)};
    const Variable k{"k", 4 * gemm.blocks()};
    define_halves_load(program, "load_b", {gemm.batch, column, k}, 4, [&](const Index& lane) {
      Element element = gemm.b(column.index(), k.index() * 4 + lane);
      element.guards.push_back({column.index(), gemm.columns});
      return Elements{element};
    });
    return program.include("weights_computed.comp");
  }
  const Address weights =
      add_weights(program, gemm, {map.columns, map.depth, 16, true, map.weights, Storage::f16});
  tile.define_words(program, gemm, map, weights, map.weight_words());
  program.include("weights_packed.comp");
}

}  // namespace

void LaneTile::define_words(Program& program, const Gemm& gemm, const LaneMap& map, const Address& weights,
                            int64_t words) const {
  const Offset column = column_fragment(gemm, map);
  const Variable k{"k", step_blocks * 16 / map.depth, true};
  const Variable word{"word", words, true};
  const Variable member{"member", program.task().capabilities->subgroup_size};
  const Index item = flatten({gemm.batch.index(), column.index(), step(gemm).index(), k.index(), word.index(),
                              member.index() % map.weight_lanes},
                             {gemm.batch.count, round_up(gemm.columns, 16) / map.columns, steps(gemm),
                              k.count, words, map.weight_lanes});
  program.add_code(
      fmt::format("uvec4 load_word({}) {{\n  return {};\n}}\n",
                  parameters({gemm.batch, column.start, column.offset, step(gemm), k, word, member}),
                  program.item_at(weights, 8, item)));
}

int64_t LaneTile::ahead(const LaneMap& map) const {
  if (loop == LaneLoop::lanes) return step_blocks;
  if (is_twofold && loop == LaneLoop::direct) return 1;
  if (!map.prefetches) return 0;
  // The compiler needs the other registers, to move loads ahead within a step.
  constexpr int64_t kMostHeld = 180;
  const int64_t block =
      map.operand_registers * (columns * (is_twofold ? 2 : 1) + (loop == LaneLoop::patch ? 0 : rows)) / 16;
  const int64_t room = (kMostHeld - map.sum_registers * rows * columns / 256) / block - 1;
  const int64_t most = loop == LaneLoop::patch && rows * columns <= 1024 && !is_twofold ? 9 : 2;
  return std::clamp<int64_t>(room, 1, std::min(most, step_blocks));
}

Demand LaneTile::demand(const Gemm& gemm, const LaneMap& map) const {
  const auto real = [](int64_t value) { return static_cast<double>(value); };
  const int64_t trips = ceil_div(steps(gemm), split);
  const int64_t m = rows / 16;
  const int64_t n = columns / 16;
  const bool patched = loop == LaneLoop::patch;
  const bool direct = loop == LaneLoop::direct;
  const int64_t parts = is_twofold ? 2 : 1;
  const int64_t lane_quads = map.operand_registers / 2;  // in a block of an operand
  const double quads = real(lane_quads * m * map.unit / map.x.length);
  const double a_loads = patched ? 1 : gemm.a_loads;
  const double gathering = patched ? 1
                                   : (a_loads > 1     ? 12 * a_loads
                                      : gemm.taps > 1 ? 8
                                                      : 2) *
                                             real(std::ssize(gemm.a)) +
                                         (gemm.norm ? 14 : 0) + (is_twofold ? 26 : 0);
  const bool is_packed = gemm.weights || gemm.zero_byte;
  const double w_loads = real(n * lane_quads / 2) * (is_packed      ? real(2 * parts)
                                                     : gemm.encoded ? 1 + real(gemm.encoded->bits()) / 8
                                                                    : 2 * gemm.b_loads);
  // A fragment of bytes is filled one by one.
  const double filling = real(gemm.zero_byte ? 24 * (m + n) : 2 * m * parts);
  const double block = quads * gathering + filling + real(m * n * (is_twofold ? 14 : 2)) +
                       w_loads * (is_packed      ? 1
                                  : gemm.encoded ? 10
                                                 : 4);
  const double blocks = real(trips * step_blocks);
  const double setup = real(30 + 2 * m * (gemm.taps > 1 ? 12 : 3) + m * n * (is_twofold ? 50 : 4));
  // These loops start fewer loads at once, which a small product feels. It is counted as code, which is paid
  // once.
  const double late_start = (direct ? 700 : 0) + (is_twofold ? 400 : 0);
  const int64_t held = ahead(map) + (loop == LaneLoop::lanes && map.prefetches ? 0 : 1);
  return {.matrix_macs = blocks * real(rows * columns * 16 * (is_twofold ? 3 : 1)),
          .registers = 24 + map.sum_registers * m * n +
                       map.operand_registers * parts * (held * n + (patched ? 2 : held) * m) + n +
                       2 * m * (gemm.taps > 1 || gemm.norm ? 3 : 1) +
                       (is_twofold ? 2 * map.sum_registers + 4 * m : 0),
          .instructions = setup + blocks * block,
          .accesses = blocks * (quads * a_loads * real(parts) + w_loads + (is_twofold && direct ? 2 : 0)),
          // The compiler moves loads ahead by about three blocks, however long a step is.
          .round_trips = patched ? std::max(real(is_twofold ? 0 : trips),
                                            blocks / real(std::max<int64_t>(6, 2 * ahead(map))))
                                 : real(trips) * std::max({1.0, quads * a_loads * real(step_blocks) / 48,
                                                           direct ? real(step_blocks) / 3 : 0}),
          .code = late_start + setup +
                  real(std::min<int64_t>(trips, loop == LaneLoop::lanes ? 2 : 1) * step_blocks) * block,
          .overlap = is_twofold                     ? 0.25
                     : direct && gemm.a.size() == 1 ? 0.44 + 0.14 * real(ahead(map))
                                                    : 0};
}

void LaneTile::define(Program& program, const Gemm& gemm, const LaneMap& map, const Patch* patch) const {
  program.define({{"PRODUCT_QUADS", gemm.quad().count},
                  {"TILE_ROWS", rows},
                  {"TILE_COLUMNS", columns},
                  {"WHOLE_ROWS", is_whole(patch ? patch->all_lines() : gemm.row.count)},
                  {"WHOLE_COLUMNS", moves_back},
                  {"STEPS", steps(gemm)},
                  {"STEP_BLOCKS", step_blocks},
                  {"SPLIT", split},
                  {"AHEAD", ahead(map) * gemm.block_depth() / map.depth},
                  {"PATCHED", patch != nullptr},
                  {"TWOFOLD", is_twofold},
                  {"NORMALIZED", gemm.norm.has_value()},
                  {"SHIFTED", gemm.norm || gemm.zero_byte.value_or(0) != 0},
                  {"STAGES_ROW", gemm.stage_row != nullptr}});
  define_lanes(program, map);
  program.include("lane_tile.comp");
  program.prefer_addresses();
  if (!patch) define_activations(program, gemm, *this, map);
  if (gemm.norm) {
    const Variable quad{"quad", gemm.depth / 4};
    define_halves_load(program, "load_norm", {gemm.row, quad}, 4, [&](const Index& lane) {
      return gemm.a_at(gemm.row.index(), quad.index() * 4 + lane);
    });
  }
  define_weights(program, gemm, *this, map);
  if (patch) return patch->define(program);
  program.include(is_twofold                ? "lanes_twofold.comp"
                  : loop == LaneLoop::lanes ? "lanes.comp"
                                            : "lanes_direct.comp");
}

std::optional<LaneMap> lanes_for(const Task& task, const Gemm& gemm) {
  if (!task.halves) return twofold_lanes_for(task, gemm);
  std::optional<LaneMap> map = lane_map(*task.capabilities, gemm.zero_byte.has_value());
  return map && (gemm.weights || gemm.zero_byte || map->w) ? map : std::nullopt;
}

Ints step_sizes(const Gemm& gemm) {
  Ints sizes;
  for (int64_t size = 1; size <= 12; ++size) {
    if (gemm.blocks() % size == 0) sizes.push_back(size);
  }
  return sizes;
}

}  // namespace vkfuse
