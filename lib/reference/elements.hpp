#pragma once

#include <cmath>
#include <limits>
#include <span>

#include "base/tensor.hpp"
#include "base/threads.hpp"
#include "graph/formula.hpp"

// Reading, writing and moving the elements of tensors of any type. Floats are computed as double, and the
// other types as int64.
namespace vkfuse::reference {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Elements `first`, `first + stride`, ...
void load(const Tensor& tensor, int64_t first, std::span<double> values, int64_t stride = 1);
void load(const Tensor& tensor, int64_t first, std::span<int64_t> values, int64_t stride = 1);
// Elements `first + offsets[i]`, and zero for a negative offset.
void load_at(const Tensor& tensor, int64_t first, std::span<const int64_t> offsets, std::span<double> values);
void store(Tensor& tensor, int64_t first, std::span<const double> values);
void store(Tensor& tensor, int64_t first, std::span<const int64_t> values);

// An offset for which `take` gives the fill value.
constexpr int64_t kOutside = -(int64_t{1} << 50);
// The result has an axis for each list of offsets. Its element (i, j, ...) is element offsets[0][i] +
// offsets[1][j] + ... of `source`, or else `fill`, which defaults to zero.
Tensor take(const Tensor& source, std::vector<Ints> offsets, const Tensor* fill = nullptr);
// first, first + step, ...
Ints steps(int64_t count, int64_t step, int64_t first = 0);
// The offsets with which `take` copies a tensor as it is.
std::vector<Ints> plain_offsets(const Shape& shape);
Tensor broadcast_to(const Tensor& tensor, const Shape& shape);
Tensor permute(const Tensor& tensor, const std::vector<size_t>& permutation);

// The number of elements along axes `begin` up to but not including `end`.
int64_t count_between(const Shape& shape, size_t begin, size_t end = kMaxRank);

template <typename Number>
using Combine = Number (*)(Number, Number);

// Stable for any magnitude.
void softmax_in_place(std::span<double> row, bool logarithm = false);

// A step inside an op on this type, which ONNX takes in float32 unless the type is wider.
inline double as_computed(DType dtype, double value) {
  return dtype == DType::float64 ? value : static_cast<float>(value);
}

}  // namespace vkfuse::reference
