#pragma once

#include <cstdint>
#include <functional>
#include <span>

namespace vkfuse::reference {

// A batch of matrix products in double, whose operands are read a line at a time from wherever they are.
struct Product {
  // Writes line `line` of an operand, `depth` values, over zeros.
  using Reader = std::function<void(int64_t batch, int64_t line, std::span<double> values)>;
  // Takes a run of one row of the result, which it may change.
  using Writer =
      std::function<void(int64_t batch, int64_t row, int64_t first_column, std::span<double> sums)>;

  int64_t batches = 1;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;
  Reader left_row;
  Reader right_column;
  Writer write;
};

// Calls the readers and the writer from several threads. The result does not depend on how many.
void multiply(const Product& product);

}  // namespace vkfuse::reference
