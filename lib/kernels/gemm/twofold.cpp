#include "kernels/gemm/twofold.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <mutex>

namespace vkfuse {
namespace {

constexpr int kTopExponent = 13;  // of a column's largest weight

// The bytes of the weights: tiles of high and low halves, a factor for each k, and an exponent for each
// column.
struct TwofoldLayout {
  int64_t batches;
  int64_t columns;  // padded, as is
  int64_t depth;
  int64_t layer;  // a run of K that has the same channels again for each tap
  int64_t channels;
  Packing packing;

  int64_t halves() const { return 2 * batches * packing.elements(columns, depth); }
  int64_t factors_start() const { return 2 * halves(); }
  int64_t exponents_start() const { return factors_start() + 4 * batches * depth; }
  int64_t bytes() const { return exponents_start() + 4 * batches * columns; }
};

// Of each batch and k.
std::vector<float> largest_of_rows(const WeightMatrix& matrix, const TwofoldLayout& layout) {
  std::vector<float> tops(layout.batches * layout.depth);
  std::mutex mutex;
  for_each_block(matrix, 1, [&](const WeightBlock& block) {
    std::array<float, kMostBlockRows> own;
    for (size_t k = 0; k < block.rows.size(); ++k) {
      // As whole numbers they have the same order, and the loop vectorizes.
      int32_t top = 0;
      for (const float weight : block.rows[k]) top = std::max(top, std::bit_cast<int32_t>(std::abs(weight)));
      own[k] = std::bit_cast<float>(top);
    }
    const std::scoped_lock lock(mutex);
    float* const all = &tops[block.batch * layout.depth + block.k];
    for (size_t k = 0; k < block.rows.size(); ++k) all[k] = std::max(all[k], own[k]);
  });
  return tops;
}

// From the largest of each row to powers of two that leave the rows alike, so that a feature in large units
// meets no tiny weights.
void turn_into_factors(const TwofoldLayout& layout, std::span<float> factors) {
  // A patch holds each input once for all its taps, so those share a factor.
  const auto first_tap = [&](size_t k) -> float& {
    return factors[k - k % layout.layer + k % layout.channels];
  };
  for (size_t k = 0; k < factors.size(); ++k) first_tap(k) = std::max(first_tap(k), factors[k]);
  for (size_t k = 0; k < factors.size(); ++k) factors[k] = first_tap(k);
  std::vector<float> tops;
  std::ranges::copy_if(factors, std::back_inserter(tops), [](float top) { return top > 0; });
  if (tops.empty()) return;
  std::ranges::nth_element(tops, tops.begin() + std::ssize(tops) / 2);
  const int typical = std::ilogb(tops[tops.size() / 2]);
  for (float& factor : factors)
    factor = factor > 0 ? std::ldexp(1.0F, std::clamp(std::ilogb(factor) - typical, -126, 127)) : 0;
}

// Of each batch and column, with the rows scaled.
std::vector<double> largest_of_columns(const WeightMatrix& matrix, const TwofoldLayout& layout,
                                       const std::vector<double>& by_depth) {
  std::vector<double> tops(layout.batches * layout.columns);
  for_each_block(matrix, 1, [&](const WeightBlock& block) {
    double* const own = &tops[block.batch * layout.columns + block.column];
    for (size_t k = 0; k < block.rows.size(); ++k) {
      const double factor = by_depth[block.batch * layout.depth + block.k + k];
      for (int64_t i = 0; i < kBlockColumns; ++i) {
        const double top = own[i];
        const double weight = std::abs(block.rows[k][i]) * factor;
        own[i] = top < weight ? weight : top;
      }
    }
  });
  return tops;
}

// It has the weight's sign and is not zero, so that an infinite activation gives an infinity.
inline uint16_t half_of_part(float part, float weight) {
  const int32_t bits = float_to_half(std::abs(part));
  const auto whole = std::bit_cast<int32_t>(weight);
  const int32_t least = static_cast<int32_t>(bits == 0) & static_cast<int32_t>((whole << 1) != 0);
  return static_cast<uint16_t>(bits | least | ((whole >> 16) & 0x8000));
}

// Into the high halves, and the low ones.
void split(const BlockRow<float>& row, BlockRow<uint16_t>& highs, BlockRow<uint16_t>& lows) {
  // The low half also makes up for the mean of low times low.
  constexpr float kLowOverHigh = 3.5e-4F;
  BlockRow<uint16_t> low;
  for (int64_t i = 0; i < kBlockColumns; ++i) {
    const float high = std::bit_cast<float>(std::bit_cast<uint32_t>(row[i]) & 0xffffe000U);
    highs[i] = half_of_part(high, row[i]);
    low[i] = half_of_part((row[i] - high) * (1 + kLowOverHigh), row[i]);
  }
  lows = low;
}

void pack_twofold(const WeightMatrix& matrix, const TwofoldLayout& layout, std::span<std::byte> memory) {
  std::vector<float> factors = largest_of_rows(matrix, layout);
  for (int64_t batch = 0; batch < layout.batches; ++batch)
    turn_into_factors(layout, std::span(factors).subspan(batch * layout.depth, layout.depth));
  std::vector<double> by_depth;
  for (const float factor : factors) by_depth.push_back(factor > 0 ? 1.0 / factor : 0);
  std::vector<double> by_column = largest_of_columns(matrix, layout, by_depth);
  std::vector<int32_t> exponents;
  for (double& top : by_column)
    top = std::ldexp(1.0, -exponents.emplace_back(top > 0 ? std::ilogb(top) - kTopExponent : 0));
  std::memcpy(&memory[layout.factors_start()], factors.data(), 4 * factors.size());
  std::memcpy(&memory[layout.exponents_start()], exponents.data(), 4 * exponents.size());

  const Tiler tiler(matrix, layout.packing, 2);
  for_each_block(matrix, layout.packing.padding, [&](const WeightBlock& block) {
    const double* const across = &by_column[block.batch * layout.columns + block.column];
    std::array<std::array<BlockRow<uint16_t>, kMostBlockRows>, 2> parts;
    for (size_t k = 0; k < block.rows.size(); ++k) {
      const double down = by_depth[block.batch * layout.depth + block.k + k];
      BlockRow<float>& row = block.rows[k];
      for (int64_t i = 0; i < kBlockColumns; ++i) row[i] = static_cast<float>(row[i] * down * across[i]);
      split(row, parts[0][k], parts[1][k]);
    }
    for (const int64_t part : {0, 1})
      tiler.write(block, parts[part].data(), reinterpret_cast<uint16_t*>(memory.data()), part);
  });
}

}  // namespace

std::optional<LaneMap> twofold_lanes_for(const Task& task, const Gemm& gemm) {
  if (!gemm.is_dense || !gemm.tied.empty() || gemm.depth < kLeastTwofoldDepth ||
      !task.capabilities->preserves_nan)
    return std::nullopt;
  std::optional<LaneMap> map = lane_map(*task.capabilities);
  return map && map->shares_rows ? map : std::nullopt;
}

void define_twofold(Program& program, const Gemm& gemm, const LaneTile& tile, const LaneMap& map) {
  const Windows windows = gemm.windows.value_or(Windows{});
  const TwofoldLayout layout{
      gemm.batch.count,       round_up(gemm.columns, 16),
      16 * gemm.blocks(),     16 * windows.layer_blocks(),
      4 * windows.cell_quads, {map.columns, map.depth, 16, true, map.weights, Storage::f16}};
  const Address weights =
      program.add_constant({{DType::float32, {layout.bytes() / 2}}, Storage::f16},
                           gemm.weights_id.then(fmt::format("twofold {} {} {}", layout.layer, layout.channels,
                                                            layout.packing.text())),
                           [layout, matrix = gemm.weights](std::span<std::byte> memory) {
                             pack_twofold(matrix(), layout, memory);
                           });
  tile.define_words(program, gemm, map, weights, 2 * map.weight_words());

  // The direct loop counts them by blocks, and a patch by its layers.
  const int64_t run_blocks = tile.loop == LaneLoop::patch ? windows.layer_blocks() : 1;
  const Variable run{"run", gemm.blocks() / run_blocks};
  const Variable quad{"quad", 4};
  const Address factors{weights.operand, {}, weights.start + layout.factors_start()};
  program.add_code(fmt::format(
      "vec4 load_depth_factors({}) {{\n  return {};\n}}\n", parameters({gemm.batch, run, quad}),
      program.item_at(factors, 4,
                      (gemm.batch.index() * gemm.blocks() + run.index() * run_blocks) * 4 + quad.index())));
  const Address exponents{
      weights.operand, {.storage = Storage::i32}, weights.start + layout.exponents_start()};
  program.add_code(
      fmt::format("ivec4 load_column_exponents(uint batch, uint quad) {{\n  return {}[{}];\n}}\n",
                  program.array(exponents, 4),
                  program.subscript(exponents, 4, fmt::format("batch * {}u + quad", layout.columns / 4))));
  program.include("twofold.comp");
}

}  // namespace vkfuse
