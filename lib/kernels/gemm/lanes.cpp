#include <memory>

#include "base/error.hpp"
#include "kernels/gemm/lane_tile.hpp"
#include "kernels/gemm/twofold.hpp"
#include "kernels/offers.hpp"

namespace vkfuse {
namespace {

// The parameters of shaders/gemm/gemm_lanes.comp.
struct LaneVariant {
  LaneTile tile;
  int64_t down;  // tiles of a workgroup
  int64_t beside;

  int64_t subgroups() const { return down * beside * tile.split; }
  Variant variant() const {
    constexpr std::array kFamilies{"lanes", "direct", "twofold"};
    const std::string family =
        kFamilies.at(static_cast<size_t>(tile.loop)) + std::string(tile.taps > 1 ? "-strips" : "");
    return variant_of(family, "{}x{}x{} group{}x{} split{}", tile.rows, tile.columns, 16 * tile.step_blocks,
                      down, beside, tile.split);
  }
};

struct LaneGemm {
  Gemm gemm;
  LaneMap map;
  const Capabilities* capabilities;
  EpilogueWork epilogue;

  int64_t threads(const LaneVariant& variant) const {
    return variant.subgroups() * capabilities->subgroup_size;
  }

  // Of shared memory, for what it knows of each row.
  int64_t row_bytes(const LaneVariant& variant) const {
    if (variant.tile.is_twofold()) return 4 * variant.subgroups() * variant.tile.rows;
    return gemm.norm ? variant.subgroups() * variant.tile.rows * (8 * map.depth / map.x.length + 8) : 0;
  }

  // As many as shared memory holds, but not so many that a thread's operands crowd its registers.
  int64_t pass_quads(const LaneVariant& variant) const {
    const int64_t all = variant.tile.quads(capabilities->subgroup_size);
    const int64_t room = std::max<int64_t>(
        1, (capabilities->shared_bytes - row_bytes(variant) -
            gemm.finished({.threads = threads(variant)}, !variant.tile.is_twofold()).shared_bytes) /
               (16 * threads(variant)));
    const int64_t items = map.prefetches ? 4 : 2;
    const int64_t most = variant.tile.split == 1 ? 2 * items : std::min(room, items * variant.tile.split);
    return ceil_div(all, ceil_div(all, most));
  }

  bool fetches_early(const LaneVariant& variant) const {
    return map.prefetches && (variant.tile.split > 1 || variant.tile.rows * variant.tile.columns <= 1024);
  }

  Demand demand(const LaneVariant& variant) const {
    const LaneTile& tile = variant.tile;
    const int64_t rows = variant.down * tile.rows;
    const int64_t columns = variant.beside * tile.columns;
    const int64_t quads = tile.quads(capabilities->subgroup_size);
    const int64_t in_pass = pass_quads(variant);
    const int64_t passes = ceil_div(quads, in_pass);
    const int64_t items = ceil_div(in_pass, tile.split);
    const auto exchanged = static_cast<double>(tile.split == 1 ? 0 : quads + passes * items * tile.split);
    Demand demand = tile.demand(gemm, map);
    demand.groups = gemm.batch.count * ceil_div(tile.all_lines(gemm), variant.down * tile.lines()) *
                    ceil_div(gemm.columns, columns);
    demand.threads = threads(variant);
    demand.shared_bytes = (tile.split == 1 ? 0 : demand.threads * in_pass * 16) + row_bytes(variant);
    demand.bytes = gemm.bytes(rows, columns,
                              tile.is_twofold() ? 4
                              : gemm.zero_byte  ? 1
                                                : 2) +
                   static_cast<double>(rows * columns) * epilogue.bytes;
    demand.matrix_macs *= static_cast<double>(variant.subgroups());
    demand.registers += fetches_early(variant) ? 4 * items : 0;
    demand.instructions += static_cast<double>(passes * items) * epilogue.instructions + 3 * exchanged;
    demand.accesses += static_cast<double>(passes * items) * epilogue.accesses + 2 * exchanged;
    demand.round_trips +=
        (static_cast<double>(passes) - (fetches_early(variant) ? 1 : 0)) * (epilogue.accesses > 2 ? 1 : 0.3);
    demand.barriers = (tile.split == 1 ? 0 : static_cast<double>(2 * passes - 1)) + (gemm.norm ? 2 : 0);
    demand.code += tile.split == 1 ? static_cast<double>(quads) * epilogue.instructions
                                   : static_cast<double>(items) *
                                         (epilogue.instructions + 5 * static_cast<double>(tile.split));
    if (gemm.norm && gemm.norm->stored)
      demand.round_trips +=
          0.5 * static_cast<double>(ceil_div(gemm.blocks(), ceil_div(gemm.columns, tile.columns)) *
                                    ceil_div(tile.rows, 8 * tile.split));
    return gemm.finished(demand, !tile.is_twofold());
  }

  void define_norm(Program& program, const RowNorm& norm) const {
    Address address =
        program.add_constant({{DType::float32, {4 * gemm.quad().count}}}, norm.shifts_id,
                             [shifts = norm.shifts](std::span<std::byte> memory) {
                               const std::vector<double> values = shifts();
                               const Tensor floats = Tensor::from_doubles(
                                   {DType::float32, {static_cast<int64_t>(values.size())}}, values);
                               std::copy(floats.bytes().begin(), floats.bytes().end(), memory.begin());
                             });
    address.offset = gemm.quad().lanes();
    Function function(program);
    function.line("return " + function.load(address) + ";");
    function.finish("vec4 load_shift(uint batch, uint quad)");
    program.define(
        {{"DEPTH", gemm.depth}, {"CENTRED", norm.centred}, {"STORES_NORM", norm.stored.has_value()}});
    if (norm.stored) define_epilogue(program, *norm.stored);
    program.define("EPSILON", float_literal(norm.epsilon));
    program.include("row_norm.comp");
  }

  void write(Program& program, const LaneVariant& variant) const {
    variant.tile.define(program, gemm, map);
    if (gemm.norm) define_norm(program, *gemm.norm);
    define_epilogue(program, gemm.site);
    program.define({{"ROWS", gemm.row.count},
                    {"LINES", variant.tile.all_lines(gemm)},
                    {"DOWN", variant.down},
                    {"BESIDE", variant.beside},
                    {"PASS_QUADS", pass_quads(variant)},
                    {"FETCH_EARLY", fetches_early(variant)}});
    program.launch("gemm_lanes.comp", demand(variant).groups, threads(variant));
  }
};

// The tile sizes, in 16s, and counts of them for a workgroup, less those that a smaller tile could replace.
std::vector<std::pair<int64_t, int64_t>> cuts_of(int64_t size, int64_t largest, const Ints& counts) {
  const int64_t blocks = ceil_div(size, 16);
  std::vector<std::pair<int64_t, int64_t>> cuts;
  for (const int64_t count : counts) {
    for (int64_t tile = 1; tile <= largest && (count - 1) * tile < blocks; ++tile) {
      const bool tight = tile == 1 || ceil_div(blocks, count * (tile - 1)) > ceil_div(blocks, count * tile);
      // Odd sizes are for filling the device evenly, which matters only while there are few workgroups.
      if (tight && (tile <= 4 || blocks <= 8 * tile)) cuts.emplace_back(16 * tile, count);
    }
  }
  return cuts;
}

// With each way to cut K.
void consider_steps(const Gemm& gemm, LaneVariant variant, Offers<LaneGemm, LaneVariant>& offers) {
  LaneTile& tile = variant.tile;
  // Beyond these, the sums leave too few registers for the loads.
  constexpr std::array kMostSums{64 * 64, 48 * 64, 48 * 32};
  if (tile.rows * tile.columns > kMostSums.at(static_cast<size_t>(tile.loop)) ||
      variant.down * variant.beside > 8)
    return;
  for (const int64_t step_blocks : step_sizes(gemm, tile.taps)) {
    tile.step_blocks = step_blocks;
    const int64_t steps = tile.steps(gemm);
    for (tile.split = 1; tile.split <= std::min(steps, 32 / (variant.down * variant.beside)); ++tile.split) {
      if (tile.split == 1 || ceil_div(steps, tile.split) < ceil_div(steps, tile.split - 1))
        offers.consider(variant);
    }
  }
}

void add_strips(const Task& task, const LaneGemm& family, const Strips& strips, LaneLoop loop,
                Candidates& candidates) {
  Offers<LaneGemm, LaneVariant> offers(family, task);
  for (int64_t height = 2; height <= std::min<int64_t>(family.gemm.columns <= 32 ? 4 : 3, strips.pixels[1]);
       ++height) {
    for (const int64_t down : doublings(1, 4, ceil_div(strips.lines(height), 16))) {
      for (const auto& [columns, beside] : cuts_of(family.gemm.columns, 4, {1, 2, 4}))
        consider_steps(
            family.gemm,
            {{.rows = 16 * height, .columns = columns, .taps = strips.taps, .loop = loop}, down, beside},
            offers);
    }
  }
  offers.add_to(candidates);
}

void add_tiles(const Task& task, const LaneGemm& family, LaneLoop loop, Candidates& candidates) {
  Offers<LaneGemm, LaneVariant> offers(family, task);
  const auto column_cuts = cuts_of(family.gemm.columns, 4, {1, 2, 4});
  for (const auto& [rows, down] : cuts_of(family.gemm.row.count, 6, {1, 2, 4})) {
    for (const auto& [columns, beside] : column_cuts)
      consider_steps(family.gemm, {{.rows = rows, .columns = columns, .loop = loop}, down, beside}, offers);
  }
  offers.add_to(candidates);
}

}  // namespace

void add_lane_gemm(const Task& task, const Gemm& gemm, Candidates& candidates) {
  const std::optional<LaneMap> map = task.halves ? lanes_for(task, gemm) : twofold_lanes_for(task, gemm);
  if (!map) return;
  const LaneGemm family{gemm, *map, task.capabilities, epilogue_work(task, gemm.site)};
  const LaneLoop large = task.halves ? LaneLoop::direct : LaneLoop::twofold;
  if (task.halves) add_tiles(task, family, LaneLoop::lanes, candidates);
  if (!task.halves || (!gemm.norm && !gemm.stage_row && gemm.row.count > 16))
    add_tiles(task, family, large, candidates);
  if (gemm.strips && (gemm.weights || gemm.zero_byte))
    add_strips(task, family, *gemm.strips, large, candidates);
}

}  // namespace vkfuse
