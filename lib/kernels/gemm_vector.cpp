#include <memory>

#include "base/error.hpp"
#include "kernels/cost.hpp"
#include "kernels/gemm.hpp"

namespace vkfuse {
namespace {

// The parameters of shaders/gemm_vector.comp.
struct VectorTile {
  int64_t rows;  // of a thread
  int64_t quads;
  int64_t down;  // tiles of a workgroup
  int64_t beside;
  int64_t team;
  bool dot = false;

  int64_t threads() const { return down * beside * team; }
};

int64_t steps_of(const Gemm& gemm, const VectorTile& tile) {
  return ceil_div(ceil_div(gemm.depth, 4), tile.team);
}

// Small tiles unroll further, to have as many loads in flight as large ones.
int64_t unroll_of(const Gemm& gemm, const VectorTile& tile, const Capabilities& capabilities) {
  if (capabilities.software) return 1;
  return std::clamp<int64_t>(40 / (tile.rows + 4 * tile.quads), 1, steps_of(gemm, tile));
}

Demand demand_of(const Task& task, const Gemm& gemm, const VectorTile& tile) {
  const int64_t steps = steps_of(gemm, tile);
  const int64_t sums = tile.rows * tile.quads;
  const int64_t loads = tile.rows + 4 * tile.quads;
  const int64_t unroll = unroll_of(gemm, tile, *task.capabilities);
  const int64_t exchanged =
      tile.team == 1 ? 0 : sums * (1 + std::min<int64_t>(tile.team, 8) + tile.team / 32);
  // A CPU loads the weights once for all its lanes if they share their columns.
  const bool uniform_weights = task.capabilities->software && tile.beside == 1 && tile.team == 1;
  const int64_t gathering = gemm.taps > 1 ? 10 * tile.rows : 0;
  return {.groups = gemm.batch.count * ceil_div(gemm.row.count, tile.down * tile.rows) *
                    ceil_div(gemm.quad().count, tile.beside * tile.quads),
          .threads = tile.threads(),
          .shared_bytes = tile.team == 1 ? 0 : tile.threads() * sums * 16,
          .bytes = static_cast<double>(
              (tile.down * tile.rows / std::min<int64_t>(gemm.taps, 3) + 4 * tile.beside * tile.quads) *
              gemm.depth * (task.halves ? 2 : 4)),
          .registers = 28 + 4 * sums + std::min<int64_t>(4 * loads * unroll, 64),
          .instructions = static_cast<double>(
              40 + steps * ((tile.dot ? 20 : 16) * sums + (task.halves ? 5 : 1) * loads + gathering) +
              4 * exchanged + 25 * ceil_div(sums, tile.team)),
          .accesses = static_cast<double>(steps * (uniform_weights ? tile.rows + tile.quads : loads) +
                                          exchanged + 2 * ceil_div(sums, tile.team)),
          .round_trips = static_cast<double>(ceil_div(steps, unroll)) + (tile.team > 1 ? 0.4 : 0)};
}

// Adds `load_b(batch, quad, k, v)`: vector v of a 4 x 4 block.
void define_b(Program& program, const Gemm& gemm, const Variable& k, bool dot) {
  const Variable quad = gemm.quad();
  const Variable vector{"v", 4};
  const Variables variables{gemm.batch, quad, k, vector};
  if (!gemm.weights) {
    define_load(program, "load_b", variables,
                dot ? gemm.b(quad.index() * 4 + vector.index(), k.lanes())
                    : gemm.b(quad.lanes(), k.index() * 4 + vector.index()));
    return;
  }
  Address address =
      add_weights(program, gemm,
                  {.rows_along_depth = dot, .storage = program.task().halves ? Storage::f16 : Storage::f32});
  address.offset = flatten({gemm.batch.index(), k.index(), quad.index(), vector.index(), Index::lane()},
                           {gemm.batch.count, k.count, quad.count, 4, 4});
  Function function(program);
  function.line("return " + function.load(address) + ";");
  function.finish("vec4 load_b(" + parameters(variables) + ")");
}

void write_gemm(Program& program, const Gemm& gemm, const VectorTile& tile) {
  const Variable k{"k", ceil_div(gemm.depth, 4)};
  define_load(program, "load_a", {gemm.batch, gemm.row, k}, gemm.a(gemm.row.index(), k.lanes()));
  define_b(program, gemm, k, tile.dot);
  define_epilogue(program, gemm.site);
  program.define({{"ROWS", gemm.row.count},
                  {"QUADS", gemm.quad().count},
                  {"DEPTH_QUADS", k.count},
                  {"TILE_ROWS", tile.rows},
                  {"TILE_QUADS", tile.quads},
                  {"BESIDE", tile.beside},
                  {"TEAM", tile.team},
                  {"DOT", tile.dot},
                  {"UNROLL", unroll_of(gemm, tile, *program.task().capabilities)}});
  program.include("gemm_vector_state.comp");
  program.include("team.comp");
  program.launch("gemm_vector.comp", demand_of(program.task(), gemm, tile).groups, tile.threads());
}

std::vector<VectorTile> tiles_for(const Gemm& gemm) {
  constexpr std::array<std::pair<int64_t, int64_t>, 9> kSizes{
      {{1, 1}, {2, 1}, {4, 1}, {8, 1}, {2, 2}, {4, 2}, {8, 2}, {1, 4}, {2, 4}}};
  std::vector<VectorTile> tiles;
  for (const auto& [rows, quads] : kSizes) {
    if (rows > gemm.row.count || quads > gemm.quad().count) continue;
    for (const int64_t team : doublings(1, rows * quads > 8 ? 4 : 128, ceil_div(gemm.depth, 4))) {
      for (const int64_t beside : doublings(1, 16, ceil_div(gemm.quad().count, quads))) {
        for (const int64_t down : doublings(1, 64, ceil_div(gemm.row.count, rows))) {
          const VectorTile tile{rows, quads, down, beside, team};
          const bool largest = down * rows >= gemm.row.count && (beside == 16 || beside * quads >= gemm.quad().count);
          if (tile.threads() <= 256 && (tile.threads() >= 64 || largest)) tiles.push_back(tile);
        }
      }
    }
  }
  return tiles;
}

}  // namespace

void add_vector_gemm(const Task& task, const Gemm& gemm, Candidates& candidates) {
  const auto shared = std::make_shared<const Gemm>(gemm);
  for (VectorTile tile : tiles_for(gemm)) {
    for (const bool dot : {false, true}) {
      tile.dot = dot;
      const Demand demand = demand_of(task, gemm, tile);
      if (!fits(demand, *task.capabilities)) continue;
      candidates.push_back({fmt::format("{} {}x{} group{}x{} split{}", dot ? "dot" : "fma", tile.rows,
                                        4 * tile.quads, tile.down, tile.beside, tile.team),
                            predicted_cycles(demand, *task.capabilities),
                            [=](Program& program) { write_gemm(program, *shared, tile); }});
    }
  }
}

}  // namespace vkfuse
