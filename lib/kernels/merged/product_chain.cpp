#include "codegen/taps.hpp"
#include "kernels/gemm/lanes.hpp"
#include "kernels/merged/merges.hpp"
#include "kernels/offers.hpp"

namespace vkfuse {
namespace {

// The most that the tiles of one workgroup span.
constexpr int64_t kMostKeptColumns = 512;
// Of sums in a tile of the second product, whose epilogue's operands wait in registers too.
constexpr int64_t kMostNextSums = 2048;
// Of 16 x 16 weights, that are on their way at once.
constexpr int64_t kMostWaitingBlocks = 8;

// `next` has the parameters of shaders/merged/product_sequel.comp.
struct ChainVariant {
  LaneVariant first;
  LaneTile next;

  Variant variant() const {
    Variant both = first.variant();
    both.name += fmt::format(" next{}x{}", next.rows, next.columns);
    both.sizes.insert(both.sizes.end(), {next.rows, next.columns});
    return both;
  }
};

struct Chain {
  LaneGemm first;
  LaneGemm on_lines;  // the first, with the second's site
  Gemm second;
  LaneMap map;
  EpilogueWork epilogue;

  Demand demand(const ChainVariant& variant) const {
    const LaneTile& tile = variant.next;
    const int64_t lines = variant.first.lines();
    const int64_t m = tile.rows / 16;
    const int64_t n = tile.columns / 16;
    const int64_t quads = tile.quads(first.capabilities->subgroup_size);
    const int64_t tiles = lines / tile.rows * ceil_div(second.columns, tile.columns);
    const double turns = real(ceil_div(tiles, variant.first.subgroups()));
    const double block = real(2 * m * n + 4 * m + 2 * n);
    const double ending = real(30 + 4 * m * n) + real(quads) * epilogue.instructions;
    Demand demand = first.demand(variant.first);
    demand.bytes += second.bytes(0, second.columns, 2) + real(lines * second.columns) * epilogue.bytes;
    demand.matrix_macs += real(tiles * tile.rows * tile.columns * 16 * second.blocks());
    demand.registers =
        std::max(demand.registers, 24 + (map.sum_registers + (epilogue.accesses > 2 ? 4 : 0)) * m * n +
                                       map.operand_registers * (tile.step_blocks * n + 2 * m));
    demand.instructions += turns * (real(second.blocks()) * block + ending);
    demand.accesses += turns * (real(second.blocks() * (m + n)) + real(quads) * epilogue.accesses);
    demand.round_trips += turns * (real(tile.steps(second) - 1) / 2 + (epilogue.accesses > 2 ? 1 : 0.3));
    demand.barriers += 1;
    demand.code += real(second.blocks()) * block + ending;
    if (second.is_large() && demand.groups > first.capabilities->compute_units)
      demand.drag += drag(variant.first.tile, demand.registers);
    return demand;
  }

  // As measured. One workgroup's arithmetic hides another's stores, if the first product has enough of it,
  // and the better the more subgroups a unit has room for.
  double drag(const LaneTile& tile, int64_t registers) const {
    if (first.gemm.taps == 1) return 0.17;
    if (tile.loop == LaneLoop::patch || tile.rows == 16) return 0;
    return tile.rows * tile.columns > 2048 ? 0.37 : registers <= 128 && tile.columns > 16 ? -0.15 : 0;
  }

  void write(Program& program, const ChainVariant& variant) const {
    const LaneTile& tile = variant.next;
    first.write(program, variant.first, [&] {
      tile.define_halves(program, second, map, "_next");
      Site site = on_lines.site(variant.first, tile);
      site.suffix = "_next";
      define_epilogue(program, site);
      program.define({{"NEXT_ROWS", tile.rows},
                      {"NEXT_COLUMNS", tile.columns},
                      {"NEXT_PADDED_COLUMNS", round_up(second.columns, 16)},
                      {"NEXT_STEPS", tile.steps(second)},
                      {"NEXT_STEP_BLOCKS", tile.step_blocks}});
      program.include("product_sequel.comp");
    });
  }

  // Those that leave no subgroup idle, and the smallest.
  std::vector<LaneTile> next_tiles(const LaneVariant& variant) const {
    std::vector<LaneTile> tiles;
    for (const int64_t columns : doublings(16, std::min<int64_t>(64, round_up(second.columns, 16)))) {
      LaneTile tile{.columns = columns, .loop = variant.tile.loop, .moves_back = true};
      for (const int64_t size : step_sizes(second)) {
        if (size * columns / 16 <= kMostWaitingBlocks) tile.step_blocks = size;
      }
      for (; tile.rows * columns <= kMostNextSums; tile.rows += 16) {
        const int64_t count = variant.lines() / tile.rows * ceil_div(second.columns, columns);
        if (variant.tile.rows % tile.rows == 0 && (count >= variant.subgroups() || tiles.empty()))
          tiles.push_back(tile);
      }
    }
    return tiles;
  }
};

LaneGemm with_site_of(LaneGemm family, const Gemm& second, const Node& anchor, const Graph& graph) {
  Gemm& gemm = family.gemm;
  gemm.site = second.site;
  if (!gemm.windows) return family;
  if (gemm.taps == 1) {
    gemm.windows = rows_as_windows(gemm);
  } else {
    gemm.windows->site = [conv = Convolution(anchor, graph), variables = second.site.variables](
                             const Index& image, const Index& y, const Index& x) {
      return conv.site(variables, {image, variables[2].lanes(), y, x});
    };
  }
  return family;
}

}  // namespace

void add_product_chain(const Task& task, const Node& first, const Node& second, Candidates& candidates) {
  const Graph& graph = *task.graph;
  if (!task.halves || !is_product(first) || first.op != second.op || !reads_rows_in_order(second, graph) ||
      !feeds(task, first, second))
    return;
  const std::optional<Gemm> after = gemm_of(second, task, false);
  const std::optional<LaneMap> map = after ? lanes_for(task, *after) : std::nullopt;
  // A lane past the last column might hold an infinity.
  if (!map || !has_plain_weights(*after) || after->depth > kMostKeptColumns || after->depth % 4 != 0) return;
  const auto offer = [&](const Task&, const LaneGemm& family, const LaneVariants& variants, Candidates& all) {
    const Chain chain{family, with_site_of(family, *after, second, graph), *after, *map,
                      epilogue_work(task, after->site)};
    Offers<Chain, ChainVariant> offers(chain, task);
    for (const LaneVariant& variant : variants) {
      if (!variant.tile.is_whole(family.all_lines(variant))) continue;
      for (const LaneTile& next : chain.next_tiles(variant)) offers.consider({variant, next});
    }
    offers.add_to(all);
  };
  offer_with_prefix("chain-", candidates, [&] {
    add_with_sequel(task, first, second, {offer, after->depth}, candidates);
  });
}

}  // namespace vkfuse
