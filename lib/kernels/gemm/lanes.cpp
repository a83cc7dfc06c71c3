#include "kernels/gemm/lanes.hpp"

#include "kernels/offers.hpp"

namespace vkfuse {
namespace {

// The tile sizes, in 16s, and counts of them for a workgroup, less those that a smaller tile could replace.
// Those above `usual` are for filling the device evenly, which matters only while there are few workgroups.
std::vector<std::pair<int64_t, int64_t>> cuts_of(int64_t size, int64_t usual, int64_t largest,
                                                 const Ints& counts) {
  const int64_t blocks = ceil_div(size, 16);
  std::vector<std::pair<int64_t, int64_t>> cuts;
  for (const int64_t count : counts) {
    for (int64_t tile = 1; tile <= largest && (count - 1) * tile < blocks; ++tile) {
      const bool tight = tile == 1 || ceil_div(blocks, count * (tile - 1)) > ceil_div(blocks, count * tile);
      if (tight && (tile <= usual || blocks <= 8 * tile)) cuts.emplace_back(16 * tile, count);
    }
  }
  return cuts;
}

// With each way to cut K.
void consider_steps(const Gemm& gemm, LaneVariant variant, LaneVariants& variants) {
  LaneTile& tile = variant.tile;
  for (const int64_t step_blocks : step_sizes(gemm)) {
    // A longer step gains the direct loop nothing, and would only crowd out other tiles.
    if (tile.loop == LaneLoop::direct && step_blocks > 8 && gemm.blocks() > step_blocks) break;
    tile.step_blocks = step_blocks;
    const int64_t steps = tile.steps(gemm);
    for (tile.split = 1; tile.split <= std::min(steps, 32 / (variant.down * variant.beside)); ++tile.split) {
      if (tile.split == 1 || ceil_div(steps, tile.split) < ceil_div(steps, tile.split - 1))
        variants.push_back(variant);
    }
  }
}

// With each way to cut the layers into stages. A step is a row of the kernel, or a part's whole share of a
// stage.
void consider_stages(const Gemm& gemm, const Windows& windows, LaneVariant variant, LaneVariants& variants) {
  constexpr int64_t kMostUnrolledBlocks = 18;
  LaneTile& tile = variant.tile;
  const int64_t layers = gemm.blocks() / windows.layer_blocks();
  const int64_t row_blocks = windows.layer_blocks() / windows.kernel[0];
  variant.band =
      tile.is_hybrid && windows.kernel != Windows::Pair{1, 1} ? 16 : band_for(windows, variant.lines());
  const bool can_roll = tile.is_hybrid && variant.band == 16 && windows.stride[0] == 1 &&
                        windows.dilation[0] == 1 && windows.output[0] % (tile.rows / 16) == 0;
  for (variant.layers = 1; variant.layers <= std::min<int64_t>(layers, 32); ++variant.layers) {
    if (layers % variant.layers != 0) continue;
    // With no taps, many parts would share too little to pay for their barriers.
    for (tile.split = 1; variant.subgroups() <= 16 && (gemm.taps > 1 || tile.split <= 2); ++tile.split) {
      tile.step_blocks = variant.layers / tile.split * windows.layer_blocks();
      tile.rolled = can_roll ? windows.kernel[0] : 1;
      if (variant.layers % tile.split == 0 && tile.step_blocks <= (tile.is_twofold ? 4 : kMostUnrolledBlocks))
        variants.push_back(variant);
      tile.step_blocks = row_blocks;
      tile.rolled = 1;
      if ((row_blocks > 1 || tile.is_twofold) && row_blocks < windows.layer_blocks() &&
          row_blocks <= kMostUnrolledBlocks && variant.layers * windows.kernel[0] % tile.split == 0)
        variants.push_back(variant);
    }
  }
}

void add_tiles(const Task& task, const LaneGemm& family, const LaneTile& kind, Candidates& candidates,
               const LaneUse& use, int64_t most_tiles = 8) {
  const Gemm& gemm = family.gemm;
  const bool patched = kind.loop == LaneLoop::patch;
  // Beyond these, the sums leave too few registers for the loads.
  const int64_t most_sums = task.halves ? 64 * 64 : patched ? 48 * 64 : 48 * 32;
  const Ints counts = patched ? Ints{1, 2, 4, 8} : Ints{1, 2, 4};
  const auto column_cuts = cuts_of(gemm.columns, 4, 4, counts);
  const auto row_cuts =
      kind.is_hybrid ? cuts_of(gemm.row.count, 8, 8, counts) : cuts_of(gemm.row.count, 4, 6, counts);
  LaneVariants variants;
  for (const auto& [rows, down] : row_cuts) {
    for (const auto& [columns, beside] : column_cuts) {
      if (rows * columns > most_sums || down * beside > most_tiles ||
          (kind.is_hybrid && rows > gemm.row.count) || columns * beside < use.least_columns)
        continue;
      LaneVariant variant{kind, down, beside};
      variant.tile.rows = rows;
      variant.tile.columns = columns;
      variant.tile.is_twofold = !task.halves;
      variant.tile.moves_back = true;
      if (!patched) consider_steps(gemm, variant, variants);
      // With no taps, only the tiles beside each other share anything.
      if (patched && gemm.windows && (gemm.taps > 1 || beside > 1))
        consider_stages(gemm, *gemm.windows, variant, variants);
    }
  }
  use.offer(task, family, variants, candidates);
}

}  // namespace

void offer_lanes(const Task& task, const LaneGemm& family, const LaneVariants& variants,
                 Candidates& candidates) {
  Offers<LaneGemm, LaneVariant> offers(family, task);
  for (const LaneVariant& variant : variants) offers.consider(variant);
  offers.add_to(candidates);
}

void add_patch_gemm(const Task& task, const Gemm& gemm, Candidates& candidates, const LaneUse& use) {
  const std::optional<LaneMap> map = lanes_for(task, gemm);
  if (!map || gemm.norm || gemm.stage_row || gemm.row.count <= 16) return;
  LaneGemm family{gemm, *map, task.capabilities, epilogue_work(task, gemm.site)};
  if (gemm.taps == 1) family.gemm.windows = rows_as_windows(gemm);
  // A lane takes longer to fill a fragment of bytes than the matrices do to multiply it.
  if (!gemm.zero_byte) add_tiles(task, family, {.loop = LaneLoop::patch}, candidates, use);
  // A hybrid packs its weights otherwise, so a language model's prompt and steps would each hold a copy.
  if (!task.halves || (!gemm.weights && !gemm.encoded) || (!gemm.is_convolution && !gemm.zero_byte)) return;
  family.map = map->in_device_order();
  const LaneTile hybrid{.loop = LaneLoop::patch, .is_hybrid = true};
  // With halves, only a large product makes up for the later start.
  const bool is_small = !gemm.zero_byte && !gemm.is_large();
  if (family.gemm.windows && family.gemm.windows->cell_quads == 4)
    offer_as(is_small, candidates,
             [&] { add_tiles(task, family, hybrid, candidates, use, is_small ? 2 : 8); });
  if (gemm.taps == 1 || !gemm.zero_byte) return;
  // Where rows of 16 pixels would be mostly empty, each tap can be staged by itself.
  family.gemm.windows = rows_as_windows(gemm);
  add_tiles(task, family, hybrid, candidates, use);
}

void add_lane_gemm(const Task& task, const Gemm& gemm, Candidates& candidates, const LaneUse& use) {
  const std::optional<LaneMap> map = lanes_for(task, gemm);
  if (!map) return;
  const LaneGemm family{gemm, *map, task.capabilities, epilogue_work(task, gemm.site)};
  if (task.halves) add_tiles(task, family, {.loop = LaneLoop::lanes}, candidates, use);
  if (!task.halves || (!gemm.stage_row && gemm.row.count > 16))
    add_tiles(task, family, {.loop = LaneLoop::direct}, candidates, use);
  add_patch_gemm(task, gemm, candidates, use);
}

void add_with_sequel(const Task& task, const Node& first, const Node& second, const LaneUse& use,
                     Candidates& candidates) {
  const std::optional<Gemm> own = gemm_of(first, task);
  if (!own || !has_plain_weights(*own) || own->row.count <= 16) return;
  const auto handing_on = [&](Gemm gemm) {
    gemm.site.handed_on = second.inputs[0];
    return gemm;
  };
  add_lane_gemm(task, handing_on(*own), candidates, use);
  if (const std::optional<Gemm> patched = patched_gemm_of(first, task, *own))
    add_patch_gemm(task, handing_on(*patched), candidates, use);
}

}  // namespace vkfuse
