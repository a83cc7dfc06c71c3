#include <bit>
#include <memory>

#include "base/error.hpp"
#include "kernels/cost.hpp"
#include "kernels/fragments.hpp"
#include "kernels/gemm.hpp"

namespace vkfuse {
namespace {

// The parameters of shaders/gemm_matrix.comp.
struct MatrixTile {
  int64_t rows;  // of a subgroup
  int64_t columns;
  int64_t down;  // subgroups of a workgroup
  int64_t beside;
  int64_t split = 1;
  int64_t stage_blocks = 1;
  bool staged = false;

  int64_t subgroups() const { return down * beside * split; }
  int64_t stages(const Gemm& gemm) const { return ceil_div(ceil_div(gemm.depth, 16), split * stage_blocks); }
  int64_t stage_bytes() const { return staged ? split * down * rows * (2 * stage_blocks + 1) * 16 : 0; }
  int64_t pass_bytes(int64_t pass_rows) const { return subgroups() * pass_rows * columns * 4; }
};

// With two buffers a stage needs one barrier, not two. A lone subgroup's barriers cost nothing.
int64_t buffers_of(const Gemm& gemm, const MatrixTile& tile, const Capabilities& capabilities) {
  return tile.stages(gemm) > 1 && tile.down * tile.beside > 1 &&
                 2 * tile.stage_bytes() <= capabilities.shared_bytes
             ? 2
             : 1;
}

// As many rows as shared memory holds, but not so many that a thread's operands crowd its registers.
int64_t pass_rows_of(const MatrixTile& tile, const Capabilities& capabilities) {
  int64_t rows = tile.rows;
  while (rows > 16 &&
         (tile.pass_bytes(rows) > capabilities.shared_bytes || rows * tile.columns > 1024 * tile.split))
    rows /= 2;
  return rows;
}

Demand demand_of(const Gemm& gemm, const MatrixTile& tile, const Capabilities& capabilities) {
  const int64_t group_rows = tile.down * tile.rows;
  const int64_t group_columns = tile.beside * tile.columns;
  const int64_t stages = tile.stages(gemm);
  const int64_t blocks = stages * tile.stage_blocks;
  const int64_t m = tile.rows / 16;
  const int64_t n = tile.columns / 16;
  const int64_t pass_rows = pass_rows_of(tile, capabilities);
  const int64_t gathers =
      tile.staged ? ceil_div(m * tile.stage_blocks, tile.beside) : 0;  // of a thread in a stage
  const int64_t items = ceil_div(2 * m * n, tile.split);
  const int64_t in_flight =
      4 * (tile.staged ? gathers : m * tile.stage_blocks) * (stages > 1 && !tile.staged ? 2 : 1) +
      4 * n * tile.stage_blocks * (stages > 1 ? 2 : 1);
  return {.groups =
              gemm.batch.count * ceil_div(gemm.row.count, group_rows) * ceil_div(gemm.columns, group_columns),
          .threads = tile.subgroups() * capabilities.subgroup_size,
          .shared_bytes =
              std::max(buffers_of(gemm, tile, capabilities) * tile.stage_bytes(), tile.pass_bytes(pass_rows)),
          .bytes = static_cast<double>(
              (std::min(group_rows, gemm.row.count) / std::min<int64_t>(gemm.taps, 3) + group_columns) *
                  gemm.depth * 2 +
              group_rows * group_columns * 2),
          .matrix_macs = static_cast<double>(group_rows * group_columns * blocks * tile.split * 16),
          .registers = 24 + 8 * m * n + in_flight,
          .instructions = static_cast<double>(40 + blocks * (2 * m * n + 5 * n + (tile.staged ? 1 : 5) * m) +
                                              stages * gathers * (gemm.taps > 1 ? 24 : 8) + 4 * m * n +
                                              items * (30 + 4 * tile.split)),
          .accesses = static_cast<double>(blocks * (2 * n + (tile.staged ? 1 : 2) * m) +
                                          stages * gathers * 3 + 6 * m * n + 2 * items),
          .round_trips = static_cast<double>(stages) * (tile.staged ? 1.1 : 0.9) +
                         0.3 * static_cast<double>(tile.rows) / static_cast<double>(pass_rows)};
}

bool define_direct_a(Program& program, const Gemm& gemm) {
  const Fragment size = program.task().capabilities->matrix.value_or(Fragment{});
  const Variable row{"row_fragment", ceil_div(gemm.row.count, size.m)};
  const Variable k{"k", round_up(gemm.depth, 16) / size.k};
  return define_fragment_load(
      program,
      {"load_a", "FragmentA", {gemm.batch, row, k}, size.m, size.k, [&](const Index& i, const Index& j) {
         return gemm.a(row.index() * size.m + i, k.index() * size.k + j);
       }});
}

void write_gemm(Program& program, const Gemm& gemm, const MatrixTile& tile) {
  const Capabilities& capabilities = *program.task().capabilities;
  const int64_t blocks = ceil_div(gemm.depth, 16);
  program.use_matrices();
  if (tile.staged) {
    const Variable octet{"octet", 2 * blocks};
    define_octet_load(program, "load_a", {gemm.batch, gemm.row, octet},
                      [&](const Index& lane) { return gemm.a(gemm.row.index(), octet.index() * 8 + lane); });
  } else {
    define_direct_a(program, gemm);
  }
  const Address weights = add_weights(program, gemm, {16, true, true, Storage::f16});
  program.define("WEIGHTS", program.array(weights, 8));
  program.define("WEIGHT_AT(word)", program.subscript(weights, 8, "word"));
  define_epilogue(program, gemm.site);
  program.define({{"ROWS", gemm.row.count},
                  {"QUADS", gemm.quad().count},
                  {"DEPTH_BLOCKS", blocks},
                  {"TILE_ROWS", tile.rows},
                  {"TILE_COLUMNS", tile.columns},
                  {"DOWN", tile.down},
                  {"BESIDE", tile.beside},
                  {"SPLIT", tile.split},
                  {"STAGE_BLOCKS", tile.stage_blocks},
                  {"STAGED", tile.staged},
                  {"BUFFERS", buffers_of(gemm, tile, capabilities)},
                  {"PASS_ROWS", pass_rows_of(tile, capabilities)}});
  const Demand demand = demand_of(gemm, tile, capabilities);
  program.launch("gemm_matrix.comp", demand.groups, demand.threads);
}

// The ways to cut the output, with no more than half of a workgroup outside it.
std::vector<MatrixTile> tiles_for(const Gemm& gemm) {
  std::vector<MatrixTile> tiles;
  for (const int64_t rows : doublings(16, 128, gemm.row.count)) {
    for (const int64_t columns : doublings(16, rows == 128 ? 32 : 64, gemm.columns)) {
      for (const int64_t down : doublings(1, 4, ceil_div(gemm.row.count, rows))) {
        for (const int64_t beside : doublings(1, 8 / down, ceil_div(gemm.columns, columns)))
          tiles.push_back({rows, columns, down, beside});
      }
    }
  }
  return tiles;
}

// The ways to cut K that leave no subgroup idle and waste little.
std::vector<MatrixTile> with_depths(const Gemm& gemm, MatrixTile tile) {
  const int64_t blocks = ceil_div(gemm.depth, 16);
  std::vector<MatrixTile> tiles;
  for (tile.split = 1; tile.split <= blocks && tile.subgroups() <= 16; ++tile.split) {
    for (const int64_t stage_blocks : {1, 2, 3, 4, 5, 6, 8, 9, 12}) {
      tile.stage_blocks = stage_blocks;
      const int64_t waste = tile.stages(gemm) * tile.split * stage_blocks - blocks;
      const bool regular = tile.stages(gemm) == 1 ||
                           (stage_blocks <= 4 && (waste == 0 || std::has_single_bit<uint64_t>(tile.split)));
      if (regular && waste < std::max<int64_t>(stage_blocks, blocks / 8)) tiles.push_back(tile);
    }
  }
  return tiles;
}

}  // namespace

void add_matrix_gemm(const Task& task, const Gemm& gemm, Candidates& candidates) {
  const auto shared = std::make_shared<const Gemm>(gemm);
  Program trial(task);
  const bool offers_fragments = define_direct_a(trial, gemm);
  for (const MatrixTile& cut : tiles_for(gemm)) {
    for (MatrixTile tile : with_depths(gemm, cut)) {
      for (const bool staged : {false, true}) {
        tile.staged = staged;
        // Staging what could be loaded directly pays only if several subgroups read it.
        if (staged ? offers_fragments && tile.beside == 1 : !offers_fragments) continue;
        const Demand demand = demand_of(gemm, tile, *task.capabilities);
        if (!fits(demand, *task.capabilities)) continue;
        candidates.push_back(
            {fmt::format("{} {}x{}x{} group{}x{} split{}", staged ? "staged" : "direct", tile.rows,
                         tile.columns, 16 * tile.stage_blocks, tile.down, tile.beside, tile.split),
             predicted_cycles(demand, *task.capabilities),
             [=](Program& program) { write_gemm(program, *shared, tile); }});
      }
    }
  }
}

}  // namespace vkfuse
