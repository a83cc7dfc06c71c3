// Attention of many queries in vector code.

#include "kernels/attention/attention.hpp"

namespace vkfuse {
namespace {

// The parameters of shaders/attention/attention_tiled.comp.
struct QueryTile {
  int64_t rows;
  int64_t across;
  int64_t threads;

  Variant variant() const {
    return variant_of("tiled-attention", "{}x{} threads{}", rows, 4 * across, threads);
  }
};

struct TiledAttention {
  Attention attention;

  int64_t depth_quads() const { return ceil_div(attention.depth, 4); }

  Demand demand(const QueryTile& tile) const {
    const int64_t rows = tile.threads / tile.across * tile.rows;
    const int64_t chunks = ceil_div(attention.key.count, 4 * tile.across);
    const int64_t slices = ceil_div(attention.quad.count, tile.across);
    const int64_t widest = std::max(depth_quads(), attention.quad.count);
    const int64_t turns = ceil_div(4 * tile.across * widest, tile.threads);
    const int64_t steps = depth_quads() + tile.across * slices;
    const int64_t rest = 24 * turns + tile.rows * (40 + 2 * tile.across + 4 * slices);
    return {
        .groups = attention.head.count * ceil_div(attention.query.count, rows),
        .threads = tile.threads,
        .shared_bytes =
            16 * rows * (depth_quads() + 1) + 64 * tile.across * (widest + 1) + 20 * rows * (tile.across + 1),
        .bytes = real(attention.key.count * widest * 32),
        .registers = 48 + tile.rows * (6 + 4 * slices) + 4 * turns,
        .instructions = real(100 + chunks * (steps * (17 * tile.rows + 4) + rest)),
        .accesses = real(chunks * (steps * (4 + tile.rows) / 2 + 8 * turns + tile.rows * tile.across / 2)),
        .round_trips = 1 + 0.3 * real(chunks),
        .barriers = real(4 * chunks + 1),
        .code = real(100 + rest + 70 * tile.rows * (1 + slices))};
  }

  void write(Program& program, const QueryTile& tile) const {
    define_quad_loads(program, attention);
    const Variable key_quad{"key", ceil_div(attention.key.count, 4)};
    define_attention(program, attention, key_quad, key_quad.lanes());
    program.define({{"DEPTH_QUADS", depth_quads()}, {"TILE_ROWS", tile.rows}, {"ACROSS", tile.across}});
    program.launch("attention_tiled.comp", demand(tile).groups, tile.threads);
  }
};

}  // namespace

void add_tiled_attention(const Task& task, const Attention& attention, Candidates& candidates) {
  if (attention.query.count < 8) return;
  Offers<TiledAttention, QueryTile> offers({attention}, task);
  for (const int64_t rows : {1, 2, 4, 8}) {
    for (const int64_t across : doublings(4, 16, ceil_div(attention.key.count, 4))) {
      for (const int64_t threads : doublings(64, 256, ceil_div(attention.query.count, rows) * across))
        offers.consider({rows, across, threads});
    }
  }
  offers.add_to(candidates);
}

}  // namespace vkfuse
