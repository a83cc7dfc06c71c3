#include "reference/product.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "reference/elements.hpp"

namespace vkfuse::reference {
namespace {

// Two doubles, which every processor with vectors holds in one register. A tile's sums and operands fit in
// the sixteen registers of the poorest.
using Pair = double __attribute__((vector_size(2 * sizeof(double))));
constexpr int64_t kTileRows = 2;
constexpr int64_t kTileColumns = 4;
// Large enough to repay the reading of its lines, and small enough to share a layer among threads.
constexpr int64_t kBlockRows = 256;
constexpr int64_t kBlockColumns = 64;

Pair pair_at(const double* values) {
  Pair pair;
  std::memcpy(&pair, values, sizeof pair);
  return pair;
}

// The dot products of kTileRows lines with kTileColumns lines, each of an even `length`.
void multiply_tile(const double* left, const double* right, int64_t length, double* sums) {
  std::array<Pair, kTileRows * kTileColumns> partial{};
  for (int64_t k = 0; k < length; k += 2) {
#pragma GCC unroll 8
    for (int64_t i = 0; i < kTileRows * kTileColumns; ++i) {
      partial[i] +=
          pair_at(left + i / kTileColumns * length + k) * pair_at(right + i % kTileColumns * length + k);
    }
  }
#pragma GCC unroll 8
  for (int64_t i = 0; i < kTileRows * kTileColumns; ++i) {
    sums[i / kTileColumns * kBlockColumns + i % kTileColumns] = partial[i][0] + partial[i][1];
  }
}

void multiply_block(const Product& product, int64_t batch, int64_t first_row, int64_t first_column) {
  const int64_t end_row = std::min(first_row + kBlockRows, product.rows);
  const int64_t columns = std::min(kBlockColumns, product.columns - first_column);
  const int64_t length = round_up(product.depth, 2);
  std::vector<double> right(round_up(columns, kTileColumns) * length);
  for (int64_t column = 0; column < columns; ++column) {
    product.right_column(batch, first_column + column,
                         std::span(right).subspan(column * length, product.depth));
  }
  std::vector<double> left;
  std::array<double, kTileRows * kBlockColumns> sums{};
  for (int64_t top = first_row; top < end_row; top += kTileRows) {
    const int64_t rows = std::min(kTileRows, end_row - top);
    left.assign(kTileRows * length, 0);
    for (int64_t row = 0; row < rows; ++row) {
      product.left_row(batch, top + row, std::span(left).subspan(row * length, product.depth));
    }
    for (int64_t column = 0; column < columns; column += kTileColumns) {
      multiply_tile(left.data(), right.data() + column * length, length, &sums[column]);
    }
    for (int64_t row = 0; row < rows; ++row) {
      product.write(batch, top + row, first_column, std::span(sums).subspan(row * kBlockColumns, columns));
    }
  }
}

}  // namespace

void multiply(const Product& product) {
  const int64_t down = ceil_div(product.rows, kBlockRows);
  const int64_t across = ceil_div(product.columns, kBlockColumns);
  const int64_t cost =
      std::min(product.rows, kBlockRows) * std::min(product.columns, kBlockColumns) * (product.depth + 1);
  for_ranges(product.batches * down * across, cost, [&](int64_t begin, int64_t end) {
    for (int64_t block = begin; block < end; ++block) {
      multiply_block(product, block / across / down, block / across % down * kBlockRows,
                     block % across * kBlockColumns);
    }
  });
}

}  // namespace vkfuse::reference
