#include "kernels/gemm/twofold.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

namespace vkfuse {
namespace {

// With fewer terms a plain product is more than twice as exact.
constexpr int64_t kLeastDepth = 64;
constexpr int kTopExponent = 13;  // of a column's largest weight

// The bytes of the weights: tiles of high and low halves, a factor for each k, and an exponent for each
// column.
struct TwofoldLayout {
  int64_t batches;
  int64_t columns;  // padded, as is
  int64_t depth;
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
void find_factors(const WeightMatrix& matrix, int64_t batch, std::span<float> factors) {
  for_each_weight(matrix, batch, [&](size_t, size_t k, float weight) {
    factors[k] = std::max(factors[k], std::abs(weight));
  });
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
    find_factors(matrix, batch, factors);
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
  if (task.halves || !gemm.is_dense || !gemm.tied.empty() || gemm.depth < kLeastDepth ||
      !task.capabilities->preserves_nan)
    return std::nullopt;
  std::optional<LaneMap> map = lane_map(*task.capabilities);
  return map && map->shares_rows ? map : std::nullopt;
}

void define_twofold(Program& program, const Gemm& gemm, const LaneMap& map) {
  const TwofoldLayout layout{
      gemm.batch.count, round_up(gemm.columns, 16), 16 * gemm.blocks(), map.columns, map.depth, map.weights};
  const Packing packing{map.columns, map.depth, 16, true, map.weights, Storage::f16};
  const Address weights = program.add_constant({{DType::float32, {layout.bytes() / 2}}, Storage::f16},
                                               gemm.weights_id.then("twofold " + packing.text()),
                                               [layout, matrix = gemm.weights](std::span<std::byte> memory) {
                                                 pack_twofold(matrix(), layout, memory);
                                               });
  program.define("WEIGHTS(word)",
                 fmt::format("{}[{}]", program.array(weights, 8), program.subscript(weights, 8, "word")));

  const auto define_table = [&](const char* name, DType dtype, int64_t start, int64_t length) {
    const Variable quad{"quad", length / 4};
    const Layout table{{dtype, {gemm.batch.count * length}}, word_storage(dtype)};
    Function function(program);
    function.line(
        "return " +
        function.load(
            {weights.operand, table, weights.start + start, {}, gemm.batch.index() * length + quad.lanes()}) +
        ";");
    function.finish(fmt::format("{} {}({})", vector_type(dtype), name, parameters({gemm.batch, quad})));
  };
  define_table("load_depth_factors", DType::float32, layout.factors_start(), layout.depth);
  define_table("load_column_exponents", DType::int32, layout.exponents_start(), layout.columns);
  define_vector_a(program, gemm, 16);
  program.include("lanes_twofold.comp");
}

}  // namespace vkfuse
