#pragma once

#include <cstdint>
#include <functional>
#include <span>

namespace vkfuse::reference {

constexpr int64_t kPanelWidth = 64;

// Up to kPanelWidth neighbouring columns of a product's right operand.
struct Panel {
  std::span<double> values;
  int64_t columns = 0;

  int64_t depth() const { return std::ssize(values) / kPanelWidth; }
  std::span<double> row(int64_t k) const { return values.subspan(k * kPanelWidth, columns); }
};

// A batch of matrix products in double, whose operands are read a piece at a time from wherever they are.
struct Product {
  using RowReader = std::function<void(int64_t batch, int64_t row, std::span<double> values)>;
  using PanelReader = std::function<void(int64_t batch, int64_t first_column, const Panel& panel)>;
  // Takes a run of one row of the result, which it may change.
  using Writer =
      std::function<void(int64_t batch, int64_t row, int64_t first_column, std::span<double> sums)>;

  int64_t batches = 1;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;
  RowReader left_row;
  PanelReader right_panel;
  Writer write;
};

// The doubles in this processor's widest vector: 2, 4 or 8.
int widest_lanes();

// Calls the readers and the writer from several threads. The result does not depend on how many. Nor does it
// depend on `lanes` for operands that are floats, since a double holds their products exactly.
void multiply(const Product& product, int lanes = widest_lanes());

}  // namespace vkfuse::reference
