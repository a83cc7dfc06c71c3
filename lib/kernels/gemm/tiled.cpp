#include "base/error.hpp"
#include "kernels/gemm/gemm.hpp"
#include "kernels/offers.hpp"

namespace vkfuse {
namespace {

// The parameters of shaders/gemm/gemm_tiled.comp.
struct SharedTile {
  int64_t rows;  // of a thread
  int64_t quads;
  int64_t down;  // tiles of a workgroup
  int64_t beside;
  int64_t team;
  int64_t stage_quads;

  int64_t threads() const { return down * beside * team; }
  int64_t group_rows() const { return down * rows; }
  int64_t group_columns() const { return 4 * beside * quads; }
  // Of shared memory, in quads.
  int64_t stage_size() const {
    return stage_quads * (group_rows() + 2) + group_columns() / 16 * (16 * stage_quads + 4);
  }
  Variant variant() const {
    return variant_of("tiled", "{}x{}x{} group{}x{} split{}", rows, 4 * quads, 4 * stage_quads, down, beside,
                      team);
  }
};

// Adds `vec4 load_b(batch, quad, k)`, where k counts single rows of B.
void define_rows_of_b(Program& program, const Gemm& gemm) {
  const Variable quad = gemm.quad();
  const Variable k{"k", gemm.depth};
  Function b(program);
  if (gemm.weights) {
    Address weights = add_vector_weights(program, gemm);
    weights.offset = flatten({gemm.batch.index(), k.index() / 4, quad.index(), k.index() % 4, Index::lane()},
                             {gemm.batch.count, ceil_div(gemm.depth, 4), quad.count, 4, 4});
    b.line("return " + b.load(weights) + ";");
  } else {
    b.line("return " + b.read(gemm.b(quad.lanes(), k.index()), "vec4(0.0)") + ";");
  }
  b.finish(fmt::format("vec4 load_b({})", parameters({gemm.batch, quad, k})));
}

struct TiledGemm {
  Gemm gemm;
  const Task* task;
  EpilogueWork epilogue;

  // As many as shared memory holds, but not so many that a thread's operands crowd its registers.
  int64_t pass_items(const SharedTile& tile) const {
    int64_t items = std::min(tile.rows * tile.quads, 4 * tile.team);
    while (items > 1 && items * tile.threads() * 16 > task->capabilities->shared_bytes) items /= 2;
    return items;
  }

  int64_t pool(const SharedTile& tile) const {
    return std::max(tile.stage_size(), pass_items(tile) * tile.threads());
  }

  // The factors are fitted, as those of the cost model are.
  Demand demand(const SharedTile& tile) const {
    constexpr double kUnhidden = 0.25;  // of the time of loads, which travel beside the arithmetic
    const int64_t sums = tile.rows * tile.quads;
    const int64_t a_turns = ceil_div(tile.group_rows() * tile.stage_quads, tile.threads());
    const int64_t b_turns = ceil_div(tile.group_columns() * tile.stage_quads, tile.threads());
    const double stages = real(ceil_div(gemm.depth, 4 * tile.stage_quads));
    const double steps = real(tile.stage_quads / tile.team);
    const double reads = real(tile.rows + 4 * tile.quads);
    const double loads = real(a_turns) * gemm.a_loads + real(b_turns);
    const double stage = steps * (real(16 * sums) + reads) + 6 * loads +
                         (gemm.taps > 1 || gemm.a_loads > 1 ? 12 * real(a_turns) * gemm.a_loads : 0);
    const double passes = real(sums / pass_items(tile));
    const double items = real(ceil_div(pass_items(tile), tile.team));
    const double pass = real(sums) + items * (5 * real(tile.team) + epilogue.instructions);
    return {.groups = gemm.batch.count * ceil_div(gemm.row.count, tile.group_rows()) *
                      ceil_div(gemm.columns, tile.group_columns()),
            .threads = tile.threads(),
            .shared_bytes = 16 * pool(tile),
            .bytes = kUnhidden * (gemm.bytes(tile.group_rows(), tile.group_columns(), task->halves ? 2 : 4) +
                                  real(tile.group_rows() * tile.group_columns()) * epilogue.bytes),
            .registers = 36 + 4 * (sums + tile.rows + a_turns + b_turns),
            .instructions = 40 + stages * stage + passes * pass,
            .accesses = 4 * stages * loads + passes * items * (6 * real(tile.team) + 2 * epilogue.accesses),
            .round_trips = kUnhidden * stages,
            .barriers = 2 * (stages + passes),
            .code = 40 + stage + pass};
  }

  void write(Program& program, const SharedTile& tile) const {
    define_vector_a(program, gemm);
    define_rows_of_b(program, gemm);
    define_epilogue(program, gemm.site);
    program.define({{"ROWS", gemm.row.count},
                    {"QUADS", gemm.quad().count},
                    {"DEPTH", gemm.depth},
                    {"DEPTH_QUADS", ceil_div(gemm.depth, 4)},
                    {"TILE_ROWS", tile.rows},
                    {"TILE_QUADS", tile.quads},
                    {"DOWN", tile.down},
                    {"BESIDE", tile.beside},
                    {"STAGE_QUADS", tile.stage_quads},
                    {"PASS_ITEMS", pass_items(tile)},
                    {"POOL", pool(tile)}});
    program.launch("gemm_tiled.comp", demand(tile).groups, tile.threads());
  }
};

}  // namespace

void add_tiled_gemm(const Task& task, const Gemm& gemm, Candidates& candidates) {
  if (gemm.row.count < 16 || gemm.columns < 16) return;
  Offers<TiledGemm, SharedTile> offers({gemm, &task, epilogue_work(task, gemm.site)}, task);
  for (const auto& [rows, quads] : {std::pair{4, 1}, {4, 2}, {8, 1}}) {
    for (const int64_t down : doublings(16 / rows, 128 / rows, ceil_div(gemm.row.count, rows))) {
      for (const int64_t beside : doublings(4 / quads, 32 / quads, ceil_div(gemm.quad().count, quads))) {
        for (const int64_t threads : {128, 256}) {
          const int64_t team = threads / (down * beside);
          if (team == 0 || down * beside < 8) continue;
          for (const int64_t stage : doublings(std::max<int64_t>(team, 4), std::max<int64_t>(2 * team, 8),
                                               ceil_div(gemm.depth, 4))) {
            offers.consider({rows, quads, down, beside, team, stage});
          }
        }
      }
    }
  }
  offers.add_to(candidates);
}

}  // namespace vkfuse
