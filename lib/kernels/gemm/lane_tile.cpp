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
    return define_bytes_load(program, "load_a", variables, 8, elements(Index::lane(8))[0], *gemm.zero_byte);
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
  tile.define_halves(program, gemm, map);
  program.include("weights_packed.comp");
}

}  // namespace

void LaneTile::define_words(Program& program, const Gemm& gemm, const LaneMap& map, const Address& weights,
                            int64_t words, std::string_view suffix) const {
  const Offset column = column_fragment(gemm, map);
  const Variable k{"k", step_blocks * 16 / map.depth, true};
  const Variable word{"word", words, true};
  const Variable member{"member", program.task().capabilities->subgroup_size};
  const Index item = flatten({gemm.batch.index(), column.index(), step(gemm).index(), k.index(), word.index(),
                              member.index() % map.weight_lanes},
                             {gemm.batch.count, round_up(gemm.columns, 16) / map.columns, steps(gemm),
                              k.count, words, map.weight_lanes});
  program.add_code(
      fmt::format("uvec4 load_word{}({}) {{\n  return {};\n}}\n", suffix,
                  parameters({gemm.batch, column.start, column.offset, step(gemm), k, word, member}),
                  program.item_at(weights, 8, item)));
}

void LaneTile::define_halves(Program& program, const Gemm& gemm, const LaneMap& map,
                             std::string_view suffix) const {
  const Address weights =
      add_weights(program, gemm, {map.columns, map.depth, 16, true, map.weights, Storage::f16});
  define_words(program, gemm, map, weights, map.weight_words(), suffix);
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
                  {"SHUFFLES", program.task().capabilities->subgroup_shuffle},
                  {"STAGES_ROW", gemm.stage_row != nullptr}});
  define_lanes(program, map);
  program.include("lane_tile.comp");
  // A few rows only wait for their weights, and `restrict` addresses leave the compiler free to load those
  // late.
  if (gemm.row.count > 16) program.prefer_addresses();
  if (!patch) define_activations(program, gemm, *this, map);
  if (gemm.norm) {
    const Variable quad{"quad", gemm.depth / 4};
    define_halves_load(program, "load_norm", {gemm.row, quad}, 4, [&](const Index& lane) {
      return gemm.a_at(gemm.row.index(), quad.index() * 4 + lane);
    });
    program.define("CENTRED", gemm.norm->centred ? 1 : 0);
  }
  if (!patch && !is_twofold) program.include("lane_rows.comp");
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
