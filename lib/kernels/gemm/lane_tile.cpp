#include "kernels/gemm/lane_tile.hpp"

#include "codegen/fragments.hpp"
#include "kernels/gemm/bytes.hpp"
#include "kernels/gemm/encoded.hpp"
#include "kernels/gemm/twofold.hpp"

namespace vkfuse {
namespace {

// Adds `load_a(batch, row, level, step, block, quad)`. The level counts rows of the input in a strip.
void define_activations(Program& program, const Gemm& gemm, const LaneTile& tile) {
  const Variable row{"row", tile.all_lines(gemm)};
  const Variable level{"level", tile.taps > 1 ? tile.rows / 16 + tile.taps - 1 : 1};
  const Variable block{"block", tile.step_blocks};
  const Variable quad{"quad", 4};
  const Variables variables{gemm.batch, row, level, tile.step(gemm), block, quad};
  const Index k = (tile.step(gemm).index() * tile.step_blocks + block.index()) * gemm.block_depth() +
                  quad.index() * (gemm.block_depth() / 4);
  if (gemm.stage_row) {
    gemm.stage_row(program);
    return program.add_code(fmt::format("Staged load_a({}) {{ return staged_row[{}]; }}\n",
                                        parameters(variables), (k / 4).glsl()));
  }
  std::function<Elements(const Index&)> elements = [&](const Index& lane) {
    return gemm.a_at(row.index(), k + lane);
  };
  if (tile.taps > 1 && gemm.strips) {
    const Strips& strips = *gemm.strips;
    const int64_t height = tile.rows / 16;
    Position pixel =
        unflatten(row.index(), {strips.pixels[0], ceil_div(strips.pixels[1], height), strips.pixels[2]});
    pixel[1] = pixel[1] * height + level.index();
    elements = [&, pixel](const Index& lane) { return Elements{strips.input(pixel, k + lane)}; };
    program.define({{"HEIGHT", strips.pixels[1]}, {"WIDTH", strips.pixels[2]}, {"STRIP_HEIGHT", height}});
  }
  if (gemm.zero_byte)
    return define_bytes_load(program, "load_a", variables, elements(Index::lane(8))[0], *gemm.zero_byte);
  if (tile.is_twofold()) return define_floats_load(program, "load_a", variables, elements(Index::lane()));
  define_halves_load(program, "load_a", variables, 4, elements);
}

// Adds `Weights`, `load_weights` and `put_weights`.
void define_weights(Program& program, const Gemm& gemm, const LaneTile& tile, const LaneMap& map) {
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

Index LaneTile::block_at(const Gemm& gemm, const Index& in_step, const Index& tap) const {
  const Index block = step(gemm).index() * step_blocks + in_step;
  const int64_t beside = gemm.strips ? gemm.strips->taps_beside : 1;
  return taps > 1 ? (block / beside * taps + tap) * beside + block % beside : block;
}

void LaneTile::define_words(Program& program, const Gemm& gemm, const LaneMap& map, const Address& weights,
                            int64_t words) const {
  const int64_t fragments = 16 / map.depth;  // of a block
  const Variable column{"column", round_up(gemm.columns, 16) / map.columns};
  const Variable k{"k", step_blocks * fragments};
  const Variable tap{"tap", taps};
  const Variable word{"word", words};
  const Variable member{"member", program.task().capabilities->subgroup_size};
  const Index block = block_at(gemm, k.index() / fragments, tap.index());
  const Index item =
      flatten({gemm.batch.index(), column.index(), block, k.index() % fragments, word.index(),
               member.index() % map.weight_lanes},
              {gemm.batch.count, column.count, gemm.blocks(), fragments, words, map.weight_lanes});
  program.add_code(fmt::format("uvec4 load_word({}) {{\n  return {};\n}}\n",
                               parameters({gemm.batch, column, step(gemm), k, tap, word, member}),
                               program.unchecked_load(weights, 8, item)));
}

Demand LaneTile::demand(const Gemm& gemm, const LaneMap& map) const {
  const auto real = [](int64_t value) { return static_cast<double>(value); };
  const int64_t trips = ceil_div(steps(gemm), split);
  const int64_t m = rows / 16;
  const int64_t n = columns / 16;
  const bool twofold = is_twofold();
  const bool direct = loop != LaneLoop::lanes;
  const int64_t parts = twofold ? 2 : 1;
  const int64_t x_fragments = m + taps - 1;
  const int64_t lane_quads = map.operand_registers / 2;  // in a block of an operand
  const double quads = real(lane_quads * x_fragments * map.unit / map.x.length);
  const double gathering = (gemm.a_loads > 1   ? 12 * gemm.a_loads
                            : gemm.taps > taps ? 8
                                               : 3) *
                               real(std::ssize(gemm.a)) +
                           (gemm.norm ? 14 : 0) + (twofold ? 26 : 0);
  const bool is_packed = gemm.weights || gemm.zero_byte;
  const double w_loads =
      real(taps * n * lane_quads / 2) * (is_packed      ? real(2 * parts)
                                         : gemm.encoded ? 1 + real(gemm.encoded->bits()) / 8
                                                        : 2 * gemm.b_loads);
  const double block = quads * gathering + real(2 * x_fragments + taps * m * n * (twofold ? 14 : 2)) +
                       w_loads * (is_packed      ? 1
                                  : gemm.encoded ? 10
                                                 : 4);
  const double blocks = real(trips * step_blocks);
  const double setup = real(30 + 2 * m * (gemm.taps > 1 ? 12 : 3) + m * n * (twofold ? 50 : 4));
  // These loops start fewer loads at once, which a small product feels. It is counted as code, which is paid
  // once.
  const double late_start = (direct ? 700 : 0) + (taps > 1 ? 700 : 0) + (twofold ? 400 : 0);
  return {.matrix_macs = blocks * real(rows * columns * 16 * taps * (twofold ? 3 : 1)),
          .registers = 24 + map.sum_registers * m * n +
                       map.operand_registers * parts *
                           (!direct          ? step_blocks + (map.prefetches ? 0 : 1)
                            : map.prefetches ? 2
                                             : 1) *
                           (x_fragments + n) +
                       n + 2 * m * (gemm.taps > 1 || gemm.norm ? 3 : 1) +
                       (twofold ? 2 * map.sum_registers + 4 * m : 0),
          .instructions = setup + blocks * block,
          .accesses = blocks * (quads * gemm.a_loads * real(parts) + w_loads + (twofold ? 2 : 0)),
          // The compiler moves loads ahead by about three blocks, however long a step is.
          .round_trips = real(trips) * std::max({1.0, quads * gemm.a_loads * real(step_blocks) / 48,
                                                 direct ? real(step_blocks) / 3 : 0}),
          .code = late_start + setup + real(std::min<int64_t>(trips, direct ? 1 : 2) * step_blocks) * block};
}

void LaneTile::define(Program& program, const Gemm& gemm, const LaneMap& map) const {
  program.define({{"PRODUCT_QUADS", gemm.quad().count},
                  {"TILE_ROWS", rows},
                  {"TILE_COLUMNS", columns},
                  {"STEPS", steps(gemm)},
                  {"STEP_BLOCKS", step_blocks},
                  {"SPLIT", split},
                  {"TAPS", taps},
                  {"PREFETCH", map.prefetches},

                  {"NORMALIZED", gemm.norm.has_value()},
                  {"SHIFTED", gemm.norm || gemm.zero_byte.value_or(0) != 0},
                  {"STAGES_ROW", gemm.stage_row != nullptr}});
  define_lanes(program, map);
  program.include("lane_tile.comp");
  if (loop != LaneLoop::lanes || getenv("LAB_ADDR")) program.prefer_addresses();
  define_activations(program, gemm, *this);
  if (is_twofold()) return define_twofold(program, gemm, *this, map);
  define_weights(program, gemm, *this, map);
  program.include(loop == LaneLoop::direct ? "lanes_direct.comp" : "lanes.comp");
}

std::optional<LaneMap> lanes_for(const Task& task, const Gemm& gemm) {
  std::optional<LaneMap> map =
      task.halves ? lane_map(*task.capabilities, gemm.zero_byte.has_value()) : std::nullopt;
  return map && (gemm.weights || gemm.zero_byte || map->w) ? map : std::nullopt;
}

Ints step_sizes(const Gemm& gemm, int64_t taps) {
  Ints sizes;
  for (int64_t size = 1; size <= 12; ++size) {
    if (gemm.blocks() / taps % size == 0) sizes.push_back(size);
  }
  return sizes;
}

}  // namespace vkfuse
