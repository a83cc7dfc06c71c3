#include "reference/product.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "base/shape.hpp"
#include "base/threads.hpp"

namespace vkfuse::reference {
namespace {

// A tile of this many rows by two vectors fits, with its operands, in sixteen registers.
constexpr int64_t kTileRows = 6;
// Large enough to repay the reading of its operands, and small enough to share a layer among threads.
constexpr int64_t kBlockRows = 44 * kTileRows;

// kTileRows rows of the left operand, and the panel that they meet.
struct Strip {
  const double* left;
  const double* right;
  int64_t depth;
  int64_t columns;
  double* sums;  // in rows of kPanelWidth
};

// Each sum grows in the order of depth, whatever the vectors' width.
template <typename Vector>
[[gnu::always_inline]] inline void multiply_strip(const Strip& strip) {
  constexpr int64_t kLanes = sizeof(Vector) / sizeof(double);
  for (int64_t column = 0; column < strip.columns; column += 2 * kLanes) {
    std::array<Vector, 2 * kTileRows> sums{};
    for (int64_t k = 0; k < strip.depth; ++k) {
#pragma GCC unroll 12
      for (int64_t i = 0; i < 2 * kTileRows; ++i) {
        Vector right;
        std::memcpy(&right, strip.right + k * kPanelWidth + column + i % 2 * kLanes, sizeof right);
        sums[i] += strip.left[i / 2 * strip.depth + k] * right;
      }
    }
#pragma GCC unroll 12
    for (int64_t i = 0; i < 2 * kTileRows; ++i) {
      const Vector sum = sums[i];
      std::memcpy(strip.sums + i / 2 * kPanelWidth + column + i % 2 * kLanes, &sum, sizeof sum);
    }
  }
}

using Doubles2 = double __attribute__((vector_size(2 * sizeof(double))));

#ifdef __x86_64__
using Doubles4 = double __attribute__((vector_size(4 * sizeof(double))));
using Doubles8 = double __attribute__((vector_size(8 * sizeof(double))));
[[gnu::target("avx2,fma")]] void multiply_by_fours(const Strip& strip) { multiply_strip<Doubles4>(strip); }
[[gnu::target("avx512f")]] void multiply_by_eights(const Strip& strip) { multiply_strip<Doubles8>(strip); }
#endif

void multiply_strip(const Strip& strip, [[maybe_unused]] int lanes) {
#ifdef __x86_64__
  if (lanes == 8) return multiply_by_eights(strip);
  if (lanes == 4) return multiply_by_fours(strip);
#endif
  multiply_strip<Doubles2>(strip);
}

void multiply_block(const Product& product, int64_t batch, int64_t first_row, int64_t first_column,
                    int lanes) {
  const int64_t end_row = std::min(first_row + kBlockRows, product.rows);
  const int64_t columns = std::min(kPanelWidth, product.columns - first_column);
  std::vector<double> right(product.depth * kPanelWidth);
  product.right_panel(batch, first_column, {right, columns});
  std::vector<double> left(kTileRows * product.depth);
  std::array<double, kTileRows * kPanelWidth> sums{};
  for (int64_t top = first_row; top < end_row; top += kTileRows) {
    const int64_t rows = std::min(kTileRows, end_row - top);
    for (int64_t row = 0; row < rows; ++row) {
      product.left_row(batch, top + row, std::span(left).subspan(row * product.depth, product.depth));
    }
    multiply_strip({left.data(), right.data(), product.depth, columns, sums.data()}, lanes);
    for (int64_t row = 0; row < rows; ++row) {
      product.write(batch, top + row, first_column, std::span(sums).subspan(row * kPanelWidth, columns));
    }
  }
}

}  // namespace

int widest_lanes() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f")) return 8;
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return 4;
#endif
  return 2;
}

void multiply(const Product& product, int lanes) {
  const int64_t down = ceil_div(product.rows, kBlockRows);
  const int64_t across = ceil_div(product.columns, kPanelWidth);
  const int64_t cost =
      std::min(product.rows, kBlockRows) * std::min(product.columns, kPanelWidth) * (product.depth + 1);
  for_ranges(product.batches * down * across, cost, [&](int64_t begin, int64_t end) {
    for (int64_t block = begin; block < end; ++block) {
      multiply_block(product, block / across / down, block / across % down * kBlockRows,
                     block % across * kPanelWidth, lanes);
    }
  });
}

}  // namespace vkfuse::reference
