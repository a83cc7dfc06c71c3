// Attention on cooperative matrices.

#include <bit>
#include <numbers>

#include "codegen/fragments.hpp"
#include "kernels/attention/attention.hpp"
#include "kernels/gemm/lane_map.hpp"
#include "kernels/prologue.hpp"

namespace vkfuse {
namespace {

// The parameters of shaders/attention/attention_flash.comp.
struct FlashTile {
  int64_t rows;
  int64_t chunk;
  int64_t down;
  int64_t split;
  int64_t through_shared;  // 0 or 1

  bool is_between_powers() const { return !std::has_single_bit(static_cast<uint64_t>(chunk)); }

  Variant variant() const {
    return variant_of("flash", "{}x{} group{} split{} shared{}", rows, chunk, down, split, through_shared);
  }
};

struct Flash {
  Attention attention;
  LaneMap map;
  int64_t lanes;
  int64_t shared_bytes;
  int64_t width;  // of the values

  int64_t depth_blocks() const { return ceil_div(attention.depth, 16); }
  int64_t value_blocks() const { return ceil_div(width, 16); }
  bool is_masked() const {
    return attention.node->has_input(kAttentionMask) || attention.node->has_input(kAttentionKept);
  }

  int64_t stage_words(const FlashTile& tile) const {
    return tile.split * tile.chunk * 2 * (depth_blocks() + value_blocks() + 1);
  }

  // With two, a stage needs one barrier.
  int64_t buffers(const FlashTile& tile) const {
    return attention.key.count > tile.split * tile.chunk && tile.through_shared == 0 &&
                   32 * stage_words(tile) <= shared_bytes
               ? 2
               : 1;
  }

  // The keys and values of a stage, and later what the parts of a split exchange.
  int64_t words(const FlashTile& tile) const {
    const int64_t exchanged = map.rows * 4 * value_blocks() + map.sums.held_rows * lanes;
    return std::max(buffers(tile) * stage_words(tile),
                    tile.split > 1 ? tile.down * tile.split * exchanged : 0);
  }

  Demand demand(const FlashTile& tile) const {
    const int64_t subgroups = tile.down * tile.split;
    const int64_t stages = ceil_div(attention.key.count, tile.split * tile.chunk);
    const int64_t blocks = depth_blocks() + value_blocks();
    const int64_t m = tile.rows / 16;
    const int64_t n = tile.chunk / 16;
    const int64_t turns = ceil_div(tile.split * tile.chunk * blocks, subgroups * lanes);
    const double stage = real(m * n * (2 * blocks + (is_masked() ? 64 : 44) + 8 * tile.through_shared) +
                              n * blocks + m * (20 + 8 * value_blocks()) + 14 * turns);
    // Each chunk waits for its rows' maxima, with no products to hide that. Whether a chunk between the
    // powers of two wins hangs on registers that only the compiler knows, so it is left to tuning.
    const double drag =
        (stages > 2 ? 12 / real(tile.chunk) - 0.1 : 0) + (tile.is_between_powers() ? 0.25 : 0);
    const double ending =
        real(60 + m * (6 * depth_blocks() + value_blocks() * (tile.split > 1 ? 24 + 80 / tile.split : 50)));
    return {
        .groups = attention.head.count * ceil_div(attention.query.count, tile.down * tile.rows),
        .threads = subgroups * lanes,
        .shared_bytes = 16 * words(tile) + tile.through_shared * subgroups * map.rows * (2 * tile.chunk + 8),
        .bytes = real(attention.key.count * (32 * blocks + (is_masked() ? 4 * tile.down * tile.rows : 0))),
        .matrix_macs = real(subgroups * stages * tile.rows * tile.chunk * 16 * blocks),
        .registers =
            30 + m * (map.operand_registers * depth_blocks() + map.sum_registers * (value_blocks() + n) + 4) +
            8 * turns + 4 * m * n,
        .instructions = real(stages) * stage + ending,
        .accesses = real(stages * (2 * n * blocks + 8 * turns +
                                   m * n * ((is_masked() ? 4 : 0) + 4 * tile.through_shared)) +
                         2 * m * blocks),
        .round_trips = 1.5 + 1.5 * real(stages),
        .barriers = real((3 - buffers(tile)) * stages + (tile.split > 1 ? 2 * m : 0)),
        .code = stage + ending,
        .overlap = 0.5,
        .drag = drag};
  }

  // Adds `name(head, row, place)`, which gives `count` halves of a row of an operand.
  void define_operand(Program& program, const char* name, size_t input, const Variable& row,
                      int64_t count) const {
    const Shape& shape = program.graph().shape_of(attention.node->inputs[input]);
    const Variable place{"place", round_up(shape[3], 16) / count};
    define_halves_load(program, name, {attention.head, row, place}, count, [&](const Index& lane) {
      Element element = attention.element(input, row.index(), place.index() * count + lane);
      element.guards = {{row.index(), shape[2]}, {element.position.back(), shape[3]}};
      return Elements{element};
    });
  }

  void write(Program& program, const FlashTile& tile) const {
    define_lanes(program, map);
    program.prefer_addresses();
    const Variable key{"key", round_up(attention.key.count, tile.split * tile.chunk)};
    define_operand(program, "load_q", 0, attention.query, 4);
    define_operand(program, "load_k", 1, key, 8);
    define_operand(program, "load_v", 2, key, 8);
    const Variable key_quad{"key", ceil_div(attention.key.count, 4)};
    define_attention(program, attention, key_quad, key_quad.lanes());
    // A factor that keeps the order of the scores can wait for the exponential, which has one anyway.
    const double scale = attention.node->float_attr("scale", 1);
    const bool waits = !is_masked() && scale > 1e-6;
    program.define("EARLY_FACTOR", float_literal(waits ? 1 : scale));
    program.define("LATE_FACTOR", float_literal(std::numbers::log2e * (waits ? scale : 1)));
    program.define({{"DEPTH_BLOCKS", depth_blocks()},
                    {"VALUE_BLOCKS", value_blocks()},
                    {"TILE_ROWS", tile.rows},
                    {"CHUNK", tile.chunk},
                    {"DOWN", tile.down},
                    {"SPLIT", tile.split},
                    {"THROUGH_SHARED", tile.through_shared},
                    {"WORDS", words(tile)},
                    {"BUFFERS", buffers(tile)}});
    program.launch("attention_flash.comp", demand(tile).groups, demand(tile).threads);
  }
};

}  // namespace

void add_flash(const Task& task, const Attention& attention, Candidates& candidates) {
  const std::optional<LaneMap> map = task.halves ? lane_map(*task.capabilities) : std::nullopt;
  if (!map || !map->shares_rows || map->columns % 8 != 0 || attention.query.count <= kFewQueries) return;
  const bool sums_are_activations = map->columns == map->depth && map->x.length == 4 &&
                                    map->x.count == map->sums.count && map->x.row == map->sums.row &&
                                    map->x.place == map->sums.place;
  Offers<Flash, FlashTile> offers(
      {attention, *map, task.capabilities->subgroup_size, task.capabilities->shared_bytes,
       task.graph->shape_of(attention.node->inputs[2])[3]},
      task);
  const int64_t keys = attention.key.count;
  for (const int64_t rows : doublings(16, 32, attention.query.count)) {
    for (int64_t chunk = 16; chunk <= doublings(16, 128, keys).back(); chunk += 16) {
      const int64_t tiles = ceil_div(attention.query.count, rows);
      for (int64_t down = 1; down <= std::min<int64_t>(tiles, 16); ++down) {
        if (down > 1 && ceil_div(tiles, down) == ceil_div(tiles, down - 1)) continue;
        for (const int64_t split : doublings(1, std::min<int64_t>(8, 24 / down), ceil_div(keys, chunk))) {
          const FlashTile tile{rows, chunk, down, split, 0};
          // Such a chunk is there to save a stage.
          if (tile.is_between_powers() &&
              ceil_div(keys, split * chunk) == ceil_div(keys, split * (chunk - 16)))
            continue;
          if (sums_are_activations) offers.consider(tile);
          // A few of the other kind keep it tested.
          if (!sums_are_activations || (split == 1 && rows == 16 && down <= 2))
            offers.consider({rows, chunk, down, split, 1});
        }
      }
    }
  }
  offers.add_to(candidates);
}

}  // namespace vkfuse
