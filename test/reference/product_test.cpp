#include "reference/product.hpp"

#include <algorithm>
#include <vector>

#include "support/catch.hpp"

namespace vkfuse::reference {
namespace {

double left_at(int64_t batch, int64_t row, int64_t k) {
  return static_cast<double>((batch + 3 * row + 5 * k) % 17 - 8);
}

double right_at(int64_t batch, int64_t k, int64_t column) {
  return static_cast<double>((2 * batch + 7 * k + column * column) % 13 - 6);
}

TEST_CASE("a product is exact at every width of vector, across the edges of its tiles and blocks") {
  const int64_t rows = GENERATE(1, 7, 270);
  const int64_t columns = GENERATE(1, 17, 130);
  const int64_t depth = GENERATE(0, 1, 9);
  std::vector<double> want(2 * rows * columns);
  for (int64_t i = 0; i < std::ssize(want); ++i) {
    const int64_t batch = i / columns / rows;
    for (int64_t k = 0; k < depth; ++k) {
      want[i] += left_at(batch, i / columns % rows, k) * right_at(batch, k, i % columns);
    }
  }
  std::vector<double> got;
  Product product{2, rows, columns, depth};
  product.left_row = [&](int64_t batch, int64_t row, std::span<double> values) {
    for (int64_t k = 0; k < depth; ++k) values[k] = left_at(batch, row, k);
  };
  product.right_panel = [&](int64_t batch, int64_t first, const Panel& panel) {
    for (int64_t k = 0; k < depth; ++k) {
      for (int64_t i = 0; i < panel.columns; ++i) panel.row(k)[i] = right_at(batch, k, first + i);
    }
  };
  product.write = [&](int64_t batch, int64_t row, int64_t first, std::span<double> sums) {
    std::copy(sums.begin(), sums.end(), got.begin() + (batch * rows + row) * columns + first);
  };
  for (int lanes = 2; lanes <= widest_lanes(); lanes *= 2) {
    CAPTURE(rows, columns, depth, lanes);
    got.assign(want.size(), 0.5);
    multiply(product, lanes);
    CHECK((got == want));
  }
}

}  // namespace
}  // namespace vkfuse::reference
