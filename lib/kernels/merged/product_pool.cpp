#include "codegen/taps.hpp"
#include "kernels/gemm/lanes.hpp"
#include "kernels/merged/merges.hpp"
#include "kernels/offers.hpp"

namespace vkfuse {
namespace {

constexpr int64_t kMostPooledTaps = 16;

// The outputs of the pool that one workgroup computes.
struct Block {
  Windows::Pair size{};
  int64_t band = 0;  // the width of the convolution's pixels under it

  int64_t count(const Window& pool, size_t axis) const { return ceil_div(pool.output[axis], size.at(axis)); }
  int64_t count(const Window& pool) const { return count(pool, 0) * count(pool, 1); }
};

// Of the blocks that the variant's lines hold, one that covers the picture soonest. A hybrid's band is given.
std::optional<Block> block_for(const Window& pool, const LaneVariant& variant) {
  const auto outputs = [&](size_t axis, int64_t pixels) {
    return std::min((pixels - pool.kernel[axis]) / pool.stride[axis] + 1, pool.output[axis]);
  };
  std::optional<Block> best;
  for (int64_t band = pool.kernel[1]; band * pool.kernel[0] <= variant.lines(); ++band) {
    if (variant.tile.is_hybrid && band != variant.band) continue;
    const Block block{{outputs(0, variant.lines() / band), outputs(1, band)}, band};
    // Of equals the widest up to 16, whose loads are long and whose halo is small.
    if (!best || block.count(pool) < best->count(pool) + (band <= 16 ? 1 : 0)) best = block;
  }
  return best;
}

// Each block is an image of its own, so that neighbours compute the pixels that they share.
Windows in_blocks(const Windows& whole, const Window& pool, const Block& block, int64_t lines,
                  bool is_stored) {
  const Shape blocks{whole.images, block.count(pool, 0), block.count(pool, 1)};
  // Its image, and its first pixel.
  const auto corner_of = [=](const Index& number) {
    Position at = unflatten(number, blocks);
    for (size_t axis = 0; axis < 2; ++axis)
      at[axis + 1] = at[axis + 1] * (block.size.at(axis) * pool.stride[axis]) - pool.pad_begin[axis];
    return at;
  };
  Windows windows = whole;
  windows.images = element_count(blocks);
  windows.output = {ceil_div(lines, block.band), block.band};
  windows.spare = round_up(lines, block.band) - lines;
  windows.input = [=](const Index& number, const Index& y, const Index& x, const Index& channel) {
    const Position at = corner_of(number);
    return whole.input(at[0], at[1] * whole.stride[0] + y, at[2] * whole.stride[1] + x, channel);
  };
  windows.site = [=](const Index& number, const Index& y, const Index& x) {
    const Position at = corner_of(number);
    Site site = whole.site(at[0], at[1] + y, at[2] + x);
    if (is_stored)
      site.guards.insert(site.guards.end(), {{at[1] + y, whole.output[0]}, {at[2] + x, whole.output[1]}});
    return site;
  };
  return windows;
}

// With shaders/merged/pool_sequel.comp.
struct Pooled {
  Convolution pool;
  EpilogueWork epilogue;
  std::map<int64_t, std::pair<Block, LaneGemm>> by_lines{};

  Demand demand(const LaneVariant& variant) const {
    const auto& [block, product] = by_lines.at(variant.lines());
    const int64_t outputs = block.size[0] * block.size[1] * variant.beside * variant.tile.columns;
    Demand demand = product.demand(variant);
    const double turns = real(ceil_div(outputs / 4, demand.threads));
    const double turn = real(30 + 6 * pool.taps) + epilogue.instructions;
    demand.bytes += real(outputs) * epilogue.bytes;
    demand.instructions += turns * turn;
    demand.accesses += turns * (real(pool.taps) / 2 + epilogue.accesses);
    demand.barriers += 1;
    demand.code += turn;
    return demand;
  }

  void write(Program& program, const LaneVariant& variant) const {
    const Block& block = by_lines.at(variant.lines()).first;
    const LaneGemm& product = by_lines.at(variant.lines()).second;
    const Window& window = pool.window;
    product.write(program, variant, [&] {
      const Variable image{"image", pool.images};
      const Variable quad = product.gemm.quad();
      const Variable y{"y", window.output[0]};
      const Variable x{"x", window.output[1]};
      Site site = pool.site({image, quad, y, x}, {image.index(), quad.lanes(), y.index(), x.index()});
      site.suffix = "_next";
      define_epilogue(program, site);
      pool.define_window(program);
      const Element tap = pool.input(0, 0, {y.index(), x.index()}, Index::variable("tap", pool.taps));
      program.define({{"BLOCK_Y", block.size[0]},
                      {"BLOCK_X", block.size[1]},
                      {"BAND", block.band},
                      {"IS_PADDED", !tap.guards.empty()},
                      {"INPUT_HEIGHT", window.input[0]},
                      {"INPUT_WIDTH", window.input[1]},
                      {"PAD_Y", window.pad_begin[0]},
                      {"PAD_X", window.pad_begin[1]}});
      program.include("pool_sequel.comp");
    });
  }
};

// Whether each input lies in some window.
bool covers_input(const Window& pool) {
  return std::ranges::all_of(std::array{0, 1}, [&](size_t axis) {
    return pool.kernel[axis] >= pool.stride[axis] &&
           (pool.output[axis] - 1) * pool.stride[axis] + pool.kernel[axis] >=
               pool.pad_begin[axis] + pool.input[axis];
  });
}

}  // namespace

void add_product_pool(const Task& task, const Node& first, const Node& second, Candidates& candidates) {
  if (!task.halves || first.op != "conv2d" || second.op != "max_pool" || !feeds(task, first, second)) return;
  const Convolution pool(second, *task.graph);
  const bool is_stored = stores_from(task, first);
  if (!pool.can_repeat_edges() || pool.taps > kMostPooledTaps || Convolution(first, *task.graph).taps == 1 ||
      (is_stored && !covers_input(pool.window)))
    return;
  const auto offer = [&](const Task&, const LaneGemm& family, const LaneVariants& variants, Candidates& all) {
    Pooled pooled{pool, epilogue_work(task, {.value = second.outputs[0]})};
    LaneVariants fitting;
    for (LaneVariant variant : variants) {
      // A tile that moved back would leave its workgroup's columns.
      const int64_t columns = variant.beside * variant.tile.columns;
      if (variant.tile.loop != LaneLoop::patch ||
          (columns < family.gemm.columns && round_up(family.gemm.columns, 16) % variant.tile.columns != 0))
        continue;
      if (!pooled.by_lines.contains(variant.lines())) {
        const std::optional<Block> block = block_for(pool.window, variant);
        if (!block || !family.gemm.windows) continue;
        LaneGemm product = family;
        product.gemm.windows =
            in_blocks(*family.gemm.windows, pool.window, *block, variant.lines(), is_stored);
        pooled.by_lines.emplace(variant.lines(), std::pair{*block, std::move(product)});
      }
      variant.band = pooled.by_lines.at(variant.lines()).first.band;
      fitting.push_back(variant);
    }
    Offers<Pooled, LaneVariant> offers(std::move(pooled), task);
    for (const LaneVariant& variant : fitting) offers.consider(variant);
    offers.add_to(all);
  };
  offer_with_prefix("pooled-", candidates,
                    [&] { add_with_sequel(task, first, second, {offer}, candidates); });
}

}  // namespace vkfuse
