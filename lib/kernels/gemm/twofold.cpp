#include "kernels/gemm/twofold.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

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
  int64_t tile_columns;
  int64_t tile_depth;
  std::vector<std::pair<int64_t, int64_t>> order;

  int64_t halves() const {
    return batches * (columns / tile_columns) * (depth / tile_depth) * 2 * std::ssize(order);
  }
  int64_t factors_start() const { return 2 * halves(); }
  int64_t exponents_start() const { return factors_start() + 4 * batches * depth; }
  int64_t bytes() const { return exponents_start() + 4 * batches * columns; }
};

// Calls `visit(column, k, weight)` in tiles, which stay in the cache however the matrix lies.
template <typename Visit>
void for_each_weight(const WeightMatrix& matrix, int64_t batch, const Visit& visit) {
  constexpr size_t kSide = 32;
  const float* values = matrix.values.values<float>().data() + matrix.batches[batch];
  for (size_t first = 0; first < matrix.columns.size(); first += kSide) {
    for (size_t k = 0; k < matrix.depths.size(); ++k) {
      for (size_t column = first;
           matrix.depths[k] >= 0 && column < std::min(first + kSide, matrix.columns.size()); ++column) {
        if (matrix.columns[column] >= 0) visit(column, k, values[matrix.columns[column] + matrix.depths[k]]);
      }
    }
  }
}

// Powers of two that leave the rows of the weights alike, so that a feature in large units meets no tiny
// weights.
void find_factors(const WeightMatrix& matrix, const TwofoldLayout& layout, int64_t batch,
                  std::span<float> factors) {
  for_each_weight(matrix, batch, [&](size_t, size_t k, float weight) {
    factors[k] = std::max(factors[k], std::abs(weight));
  });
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

// Both have the weight's sign and neither is zero, so that an infinite activation gives an infinity.
std::pair<uint16_t, uint16_t> halves_of(float weight) {
  // The low half also makes up for the mean of low times low.
  constexpr float kLowOverHigh = 3.5e-4F;
  const float high = std::bit_cast<float>(std::bit_cast<uint32_t>(weight) & 0xffffe000U);
  const auto nonzero = [&](float part) {
    const uint16_t bits = std::max<uint16_t>(float_to_half(std::abs(part)), weight == 0 ? 0 : 1);
    return static_cast<uint16_t>(bits | (std::signbit(weight) ? 0x8000U : 0U));
  };
  return {nonzero(high), nonzero((weight - high) * (1 + kLowOverHigh))};
}

void pack_twofold(WeightMatrix matrix, const TwofoldLayout& layout, std::span<std::byte> memory) {
  matrix.columns.resize(layout.columns, -1);
  matrix.depths.resize(layout.depth, -1);
  auto* out = reinterpret_cast<uint16_t*>(memory.data());
  for (int64_t batch = 0; batch < layout.batches; ++batch) {
    std::vector<float> factors(layout.depth);
    find_factors(matrix, layout, batch, factors);
    std::vector<double> by_depth;
    for (const float factor : factors) by_depth.push_back(factor > 0 ? 1.0 / factor : 0);
    std::vector<double> by_column(layout.columns);
    for_each_weight(matrix, batch, [&](size_t column, size_t k, float weight) {
      by_column[column] = std::max(by_column[column], std::abs(weight) * by_depth[k]);
    });
    std::vector<int32_t> exponents;
    for (double& top : by_column)
      top = std::ldexp(1.0, -exponents.emplace_back(top > 0 ? std::ilogb(top) - kTopExponent : 0));
    std::memcpy(&memory[layout.factors_start() + 4 * batch * layout.depth], factors.data(),
                4 * factors.size());
    std::memcpy(&memory[layout.exponents_start() + 4 * batch * layout.columns], exponents.data(),
                4 * exponents.size());

    const float* values = matrix.values.values<float>().data() + matrix.batches[batch];
    for (int64_t first_column = 0; first_column < layout.columns; first_column += layout.tile_columns) {
      for (int64_t first_k = 0; first_k < layout.depth;
           first_k += layout.tile_depth, out += layout.order.size()) {
        for (const auto& [column, k] : layout.order) {
          const int64_t across = matrix.columns[first_column + column];
          const int64_t down = matrix.depths[first_k + k];
          const double weight = (across | down) < 0 ? 0
                                                    : values[across + down] * by_depth[first_k + k] *
                                                          by_column[first_column + column];
          std::tie(*out, out[layout.order.size()]) = halves_of(static_cast<float>(weight));
          ++out;
        }
      }
    }
  }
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
  const TwofoldLayout layout{gemm.batch.count,
                             round_up(gemm.columns, 16),
                             16 * gemm.blocks(),
                             16 * windows.layer_blocks(),
                             4 * windows.cell_quads,
                             map.columns,
                             map.depth,
                             map.weights};
  const Packing packing{map.columns, map.depth, 16, true, map.weights, Storage::f16};
  const Address weights = program.add_constant(
      {{DType::float32, {layout.bytes() / 2}}, Storage::f16},
      gemm.weights_id.then(fmt::format("twofold {} {} {}", layout.layer, layout.channels, packing.text())),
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
