#include <bit>

#include "base/error.hpp"
#include "codegen/fragments.hpp"
#include "kernels/gemm/gemm.hpp"
#include "kernels/offers.hpp"

namespace vkfuse {
namespace {

// The parameters of shaders/gemm/gemm_staged.comp.
struct StagedTile {
  int64_t rows;  // of a subgroup
  int64_t columns;
  int64_t down;  // subgroups of a workgroup
  int64_t beside;
  int64_t split = 1;
  int64_t stage_blocks = 1;

  int64_t subgroups() const { return down * beside * split; }
  int64_t stages(const Gemm& gemm) const { return ceil_div(gemm.blocks(), split * stage_blocks); }
  int64_t stage_bytes() const { return split * down * rows * (2 * stage_blocks + 1) * 16; }
  int64_t pass_bytes(int64_t pass_rows) const { return subgroups() * pass_rows * columns * 4; }
  Variant variant() const {
    return variant_of("staged", "{}x{}x{} group{}x{} split{}", rows, columns, 16 * stage_blocks, down, beside,
                      split);
  }
};

struct StagedGemm {
  Gemm gemm;
  const Capabilities* capabilities;
  EpilogueWork epilogue;

  // With two buffers a stage needs one barrier, not two. A lone subgroup's barriers cost nothing.
  int64_t buffers(const StagedTile& tile) const {
    const bool pays = tile.stages(gemm) > 1 && tile.down * tile.beside > 1;
    return pays && 2 * tile.stage_bytes() <= capabilities->shared_bytes ? 2 : 1;
  }

  // As many rows as shared memory holds, but not so many that a thread's operands crowd its registers.
  int64_t pass_rows(const StagedTile& tile) const {
    int64_t rows = tile.rows;
    while (rows > 16 &&
           (tile.pass_bytes(rows) > capabilities->shared_bytes || rows * tile.columns > 1024 * tile.split))
      rows /= 2;
    return rows;
  }

  Demand demand(const StagedTile& tile) const {
    const int64_t rows = tile.down * tile.rows;
    const int64_t columns = tile.beside * tile.columns;
    const MachineModel& machine = capabilities->machine();
    const int64_t stages = tile.stages(gemm);
    const int64_t m = tile.rows / 16;
    const int64_t n = tile.columns / 16;
    const int64_t passes = tile.rows / pass_rows(tile);
    // These are of one thread, and the first three of one stage.
    const int64_t gathers = ceil_div(m * tile.stage_blocks * machine.sum_registers / 8, tile.beside);
    const double gathering = gemm.a_loads > 1 ? 24 * gemm.a_loads : gemm.taps > 1 ? 24 : 8;
    const double stage = static_cast<double>(tile.stage_blocks * (2 * m * n + 5 * n + m)) +
                         static_cast<double>(gathers) * gathering;
    const auto items = static_cast<double>(ceil_div(machine.sum_registers / 4 * m * n, tile.split));
    const double ending = static_cast<double>(40 + 4 * m * n) +
                          items * (epilogue.instructions + 5 * static_cast<double>(tile.split));
    return {.groups = gemm.batch.count * ceil_div(gemm.row.count, rows) * ceil_div(gemm.columns, columns),
            .threads = tile.subgroups() * capabilities->subgroup_size,
            .shared_bytes = std::max(buffers(tile) * tile.stage_bytes(), tile.pass_bytes(pass_rows(tile))),
            .bytes = gemm.bytes(rows, columns, 2) + static_cast<double>(rows * columns) * epilogue.bytes,
            .matrix_macs = static_cast<double>(rows * columns * stages * tile.stage_blocks * tile.split * 16),
            .registers = 24 + machine.sum_registers * m * n + (machine.operand_registers - 4) * m +
                         (machine.prefetches() ? 0 : 40) + 4 * gathers +
                         machine.operand_registers * n * tile.stage_blocks * (stages > 1 ? 2 : 1),
            .instructions = static_cast<double>(stages) * stage + ending,
            .accesses = static_cast<double>(stages * tile.stage_blocks * (4 * n + 2 * m) + 4 * m * n) +
                        static_cast<double>(stages * gathers) * (2 + 2 * gemm.a_loads) +
                        items * (epilogue.accesses + 2 * static_cast<double>(tile.split)),
            .round_trips = static_cast<double>(stages) + static_cast<double>(passes - (items <= 4 ? 1 : 0)) *
                                                             (epilogue.accesses > 2 ? 1 : 0.3),
            .barriers = static_cast<double>((tile.down * tile.beside > 1 ? stages * (3 - buffers(tile)) : 0) +
                                            2 * passes),
            .code = static_cast<double>(std::min(stages, 3 + stages % 2)) * stage + ending,
            .drag = 0.25};
  }

  void write(Program& program, const StagedTile& tile) const {
    program.use_matrices();
    const Variable octet{"octet", 2 * gemm.blocks()};
    define_halves_load(program, "load_a", {gemm.batch, gemm.row, octet}, 8, [&](const Index& lane) {
      return gemm.a_at(gemm.row.index(), octet.index() * 8 + lane);
    });
    const Address weights = add_weights(program, gemm, square_tiles(16, true, true, Storage::f16));
    program.define("WEIGHTS", program.array(weights, 8));
    program.define("WEIGHT_AT(word)", program.subscript(weights, 8, "word"));
    define_epilogue(program, gemm.site);
    program.define({{"ROWS", gemm.row.count},
                    {"QUADS", gemm.quad().count},
                    {"DEPTH_BLOCKS", gemm.blocks()},
                    {"TILE_ROWS", tile.rows},
                    {"TILE_COLUMNS", tile.columns},
                    {"DOWN", tile.down},
                    {"BESIDE", tile.beside},
                    {"SPLIT", tile.split},
                    {"STAGE_BLOCKS", tile.stage_blocks},
                    {"BUFFERS", buffers(tile)},
                    {"PASS_ROWS", pass_rows(tile)}});
    program.launch("gemm_staged.comp", demand(tile).groups, demand(tile).threads);
  }
};

// The ways to cut K that leave no subgroup idle and waste little.
void consider_depths(const Gemm& gemm, StagedTile tile, Offers<StagedGemm, StagedTile>& offers) {
  for (const int64_t split : {1, 2, 3, 4, 6, 8, 12, 16}) {
    tile.split = split;
    if (split > gemm.blocks() || tile.subgroups() > 16) return;
    for (const int64_t stage_blocks : {1, 2, 3, 4, 6, 8}) {
      tile.stage_blocks = stage_blocks;
      const int64_t waste = tile.stages(gemm) * split * stage_blocks - gemm.blocks();
      if ((tile.stages(gemm) == 1 || stage_blocks <= 4) && waste < std::max(stage_blocks, gemm.blocks() / 8))
        offers.consider(tile);
    }
  }
}

}  // namespace

void add_staged_gemm(const Task& task, const Gemm& gemm, Candidates& candidates) {
  if (!task.halves || !task.capabilities->matrix || !gemm.weights) return;
  Offers<StagedGemm, StagedTile> offers({gemm, task.capabilities, epilogue_work(task, gemm.site)}, task);
  for (const int64_t rows : doublings(16, 128, gemm.row.count)) {
    for (const int64_t columns : doublings(16, rows == 128 ? 32 : 64, gemm.columns)) {
      for (const int64_t down : doublings(1, 4, ceil_div(gemm.row.count, rows))) {
        for (const int64_t beside : doublings(1, 8 / down, ceil_div(gemm.columns, columns)))
          consider_depths(gemm, {rows, columns, down, beside}, offers);
      }
    }
  }
  offers.add_to(candidates);
}

}  // namespace vkfuse
