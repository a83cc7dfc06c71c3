#include "kernels/gemm/lane_gemm.hpp"

#include <cmath>
#include <numeric>

namespace vkfuse {

Variant LaneVariant::variant() const {
  const int64_t step = 16 * tile.step_blocks;
  if (tile.is_hybrid) {
    return variant_of("hybrid", "{}x{}x{} group{}x{} split{} layers{} band{}", tile.rows, tile.columns, step,
                      down, beside, tile.split, layers, band);
  }
  if (tile.loop == LaneLoop::patch) {
    return variant_of(tile.is_twofold ? "twofold-patch" : "patch", "{}x{}x{} group{}x{} split{} layers{}",
                      tile.rows, tile.columns, step, down, beside, tile.split, layers);
  }
  return variant_of(tile.is_twofold                 ? "twofold"
                    : tile.loop == LaneLoop::direct ? "direct"
                                                    : "lanes",
                    "{}x{}x{} group{}x{} split{}", tile.rows, tile.columns, step, down, beside, tile.split);
}

std::optional<Patch> LaneGemm::patch(const LaneVariant& variant) const {
  if (variant.tile.loop != LaneLoop::patch || !gemm.windows) return std::nullopt;
  return Patch(gemm, *gemm.windows, variant.tile, variant.band, variant.layers, variant.down,
               threads(variant));
}

int64_t LaneGemm::all_lines(const LaneVariant& variant) const {
  const std::optional<Patch> shared = patch(variant);
  return shared ? shared->all_lines() : gemm.row.count;
}

int64_t LaneGemm::kept_quads(const LaneVariant& variant) const {
  return keeps() ? (variant.lines() + 1) * variant.beside * variant.tile.columns / 4 : 0;
}

// Of shared memory, for what it knows of each row.
int64_t LaneGemm::row_bytes(const LaneVariant& variant) const {
  const int64_t kept = 8 * kept_quads(variant);
  if (const std::optional<Patch> shared = patch(variant)) return std::max(kept, shared->shared_bytes());
  if (variant.tile.is_twofold) return 4 * variant.subgroups() * variant.tile.rows;
  return gemm.norm ? (8 * variant.subgroups() + 4 * variant.down) * variant.tile.rows : kept;
}

// As many as shared memory holds, but not so many that a thread's operands crowd its registers.
int64_t LaneGemm::pass_quads(const LaneVariant& variant) const {
  const int64_t all = variant.tile.quads(capabilities->subgroup_size);
  const int64_t room = std::max<int64_t>(
      1, (capabilities->shared_bytes - row_bytes(variant) -
          gemm.finished({.threads = threads(variant)}, !variant.tile.is_twofold).shared_bytes) /
             (16 * threads(variant)));
  const int64_t items = map.prefetches ? 4 : 2;
  const int64_t most = variant.tile.split == 1 ? 2 * items : std::min(room, items * variant.tile.split);
  return ceil_div(all, ceil_div(all, most));
}

bool LaneGemm::fetches_early(const LaneVariant& variant) const {
  return map.prefetches && (variant.tile.split > 1 || variant.tile.rows * variant.tile.columns <= 1024);
}

Demand LaneGemm::demand(const LaneVariant& variant) const {
  const LaneTile& tile = variant.tile;
  const int64_t rows = variant.lines();
  const int64_t columns = variant.beside * tile.columns;
  const int64_t quads = tile.quads(capabilities->subgroup_size);
  const int64_t in_pass = pass_quads(variant);
  const int64_t passes = ceil_div(quads, in_pass);
  const int64_t items = ceil_div(in_pass, tile.split);
  const auto exchanged = static_cast<double>(tile.split == 1 ? 0 : quads + passes * items * tile.split);
  const std::optional<Patch> shared = patch(variant);
  Demand demand = tile.demand(gemm, map);
  demand.groups = gemm.batch.count * ceil_div(shared ? shared->all_lines() : gemm.row.count, rows) *
                  ceil_div(gemm.columns, columns);
  demand.threads = threads(variant);
  demand.shared_bytes = (tile.split == 1 ? 0 : demand.threads * in_pass * 16) + row_bytes(variant);
  demand.barriers = (tile.split == 1 ? 0 : static_cast<double>(2 * passes - 1)) + (gemm.norm ? 1 : 0);
  if (shared) shared->add_to(demand);
  demand.bytes += gemm.bytes(shared ? 0 : rows, columns,
                             tile.is_twofold  ? 4
                             : gemm.zero_byte ? 1
                                              : 2) +
                  static_cast<double>(rows * columns) * epilogue.bytes;
  // As measured, the first loop waits for its bytes, and three products for each load leave time for them.
  demand.bytes *= tile.loop == LaneLoop::lanes && gemm.row.count > 16 ? 1.85
                  : shared && tile.is_twofold && tile.rows > 16       ? 0.15
                                                                      : 1;
  demand.matrix_macs *= static_cast<double>(variant.subgroups());
  demand.registers += fetches_early(variant) ? 4 * items : 0;
  demand.instructions += static_cast<double>(passes * items) * epilogue.instructions + 3 * exchanged;
  demand.accesses += static_cast<double>(passes * items) * epilogue.accesses + 2 * exchanged;
  demand.round_trips +=
      (static_cast<double>(passes) - (fetches_early(variant) ? 1 : 0)) * (epilogue.accesses > 2 ? 1 : 0.3);
  demand.code += tile.split == 1 ? static_cast<double>(quads) * epilogue.instructions
                                 : static_cast<double>(items) *
                                       (epilogue.instructions + 5 * static_cast<double>(tile.split));
  demand.drag += drag(variant, demand);
  if (gemm.norm) add_norm(demand, variant);
  return gemm.finished(demand, !tile.is_twofold);
}

// What the counts leave unexplained, as fitted to the times of many variants.
double LaneGemm::drag(const LaneVariant& variant, const Demand& demand) const {
  const LaneTile& tile = variant.tile;
  double drag = 0;
  // A large hybrid gains by the columns that share its patch, and loses the cache that the patch takes.
  if (tile.is_hybrid && gemm.is_large())
    drag += 7 / real(variant.beside * tile.columns) + 4e-6 * real(demand.shared_bytes) - 0.2;
  if (gemm.zero_byte) {
    // A large patch in one stage overlaps with nothing, and a step of one block waits for its weights.
    const bool is_one_stage = variant.layers == gemm.blocks() && variant.lines() * gemm.depth > 16384;
    const bool waits = gemm.is_large() && gemm.taps == 1 && (is_one_stage || tile.step_blocks == 1);
    return drag + (tile.is_hybrid && waits ? 0.15 : 0);
  }
  if (gemm.row.count <= 16) return drag;
  // Large tiles in many parts leave a unit few subgroups to wait with. Small workgroups hide each other's
  // barriers.
  if (tile.split > (tile.is_twofold ? 1 : 2) && demand.registers > 190 && (tile.is_twofold || gemm.taps == 1))
    drag += 0.16;
  if (tile.rolled > 1 && variant.beside == 4 && variant.subgroups() == 4 &&
      demand.groups > capabilities->compute_units)
    drag -= 0.1;
  // Small tiles in a wide workgroup all stop at its barriers, with little work between them.
  if (tile.rolled > 1 && variant.beside == 8 && tile.rows * tile.columns <= 1024) drag += 0.15;
  // Where a unit has several workgroups of a small product, one fetches its patch while another multiplies.
  const bool copies_rows = tile.loop == LaneLoop::patch && gemm.taps == 1 && gemm.a_loads == 1;
  if (copies_rows && !gemm.is_large() && !tile.is_twofold && !tile.is_hybrid && tile.split == 1 &&
      demand.groups > capabilities->compute_units)
    drag -= 0.2;
  // The tiles beside each other share the work of a norm, or of splitting the activations.
  if (gemm.norm && (variant.down > 1 || variant.beside == 1)) drag += 0.15;
  if (tile.is_twofold && tile.loop == LaneLoop::patch)
    drag += 2e-6 * real(demand.shared_bytes) - 0.03 * std::log2(real(variant.beside));
  return drag;
}

// The blocks of a row whose moments a subgroup finds at once.
int64_t LaneGemm::norm_turns(const LaneVariant& variant) const {
  constexpr int64_t kMostLoads = 24;
  const int64_t shares = ceil_div(gemm.blocks(), variant.beside * variant.tile.split);
  return ceil_div(shares, ceil_div(shares * variant.tile.rows * 4, kMostLoads * capabilities->subgroup_size));
}

void LaneGemm::add_norm(Demand& demand, const LaneVariant& variant) const {
  const LaneTile& tile = variant.tile;
  const int64_t own_rows = 4 * tile.rows / capabilities->subgroup_size;
  const int64_t trips = ceil_div(gemm.blocks(), variant.beside * tile.split * norm_turns(variant));
  const auto loads = static_cast<double>(own_rows * norm_turns(variant));
  demand.instructions += static_cast<double>(trips) * 16 * loads + static_cast<double>(12 * own_rows);
  demand.code += 16 * loads + static_cast<double>(12 * own_rows);
  demand.accesses += static_cast<double>(trips) * loads;
  demand.round_trips += static_cast<double>(trips - 1);
  if (gemm.norm->stored) {
    demand.round_trips +=
        0.5 * static_cast<double>(ceil_div(gemm.blocks(), ceil_div(gemm.columns, tile.columns)) *
                                      ceil_div(tile.rows, 8 * tile.split) -
                                  1);
  }
}

void LaneGemm::define_norm(Program& program, const RowNorm& norm, const LaneVariant& variant) const {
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
      {{"DEPTH", gemm.depth}, {"NORM_TURNS", norm_turns(variant)}, {"STORES_NORM", norm.stored.has_value()}});
  if (norm.stored) define_epilogue(program, *norm.stored);
  program.define("EPSILON", float_literal(norm.epsilon));
  program.include("row_norm.comp");
}

// A patch's site divides its lines into sheets and rows of pixels. Where every tile starts at a multiple of
// some number, saying so leaves one division for the whole tile.
Index LaneGemm::aligned_row(const Offset& row, int64_t all_rows, const LaneTile& tile) const {
  const int64_t unit = std::gcd(all_rows, tile.rows);
  if (tile.loop != LaneLoop::patch || gemm.taps == 1 || !tile.is_whole(all_rows) || unit % 16 != 0)
    return row.index();
  int64_t step = map.rows;
  for (int64_t i = 0; i < map.sums.count; ++i) step = std::gcd(step, map.sums.row.evaluate("i", i));
  const Index start = row.start.index();
  return start / unit * unit + start % 16 % (map.rows - map.sums.most_below()) +
         row.offset.index() / step * step;
}

// Of the variables batch, row, below, block, beside and quad, where the last three make up a quad of
// columns.
Site LaneGemm::site_by_offsets(Site site, const LaneTile& tile) const {
  const Offset row = tile.row(site.variables[1], map, map.sums);
  const Offset block({"block", ceil_div(gemm.quad().count, 4)}, "beside", tile.columns / 16 - 1);
  const Variable quad{"quad", 4};
  const Index column_quad = block.index() * 4 + quad.index();
  site =
      site.with(row.start.name, aligned_row(row, site.variables[1].count, tile)).with(quad.name, column_quad);
  site.guards.push_back({column_quad, gemm.quad().count});
  site.variables = {gemm.batch, row.start, row.offset, block.start, block.offset, quad};
  return site;
}

Site LaneGemm::site(const LaneVariant& variant, const LaneTile& tile) const {
  const std::optional<Patch> shared = patch(variant);
  Site by_rows = shared ? shared->site() : gemm.site;
  by_rows.handed_on = gemm.site.handed_on;
  return site_by_offsets(std::move(by_rows), tile);
}

void LaneGemm::write(Program& program, const LaneVariant& variant,
                     const std::function<void()>& sequel) const {
  const std::optional<Patch> shared = patch(variant);
  variant.tile.define(program, gemm, map, shared ? &*shared : nullptr);
  if (gemm.norm) define_norm(program, *gemm.norm, variant);
  define_epilogue(program, site(variant, variant.tile));
  program.define({{"ROWS", all_lines(variant)},
                  {"HAS_SEQUEL", keeps()},
                  {"SHARED_QUADS", std::max(kept_quads(variant), shared ? shared->shared_quads() : 0)},
                  {"DOWN", variant.down},
                  {"BESIDE", variant.beside},
                  {"PASS_QUADS", pass_quads(variant)},
                  {"FETCH_EARLY", fetches_early(variant)}});
  if (keeps()) {
    program.define("TO_KEPT", program.narrowing(gemm.site.handed_on));
    program.include("lane_results.comp");
    sequel();
  }
  program.launch("gemm_lanes.comp", demand(variant).groups, threads(variant));
}

}  // namespace vkfuse
