#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/dtype.hpp"

namespace vkfuse {

using Ints = std::vector<int64_t>;
using Shape = Ints;

constexpr size_t kMaxRank = 8;
constexpr int64_t kMaxElements = int64_t{1} << 36;

constexpr int64_t ceil_div(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }
constexpr int64_t round_up(int64_t value, int64_t step) { return ceil_div(value, step) * step; }

// Throws if a dimension is negative, or the nonzero ones multiply to more than kMaxElements.
int64_t element_count(const Shape& shape);
// Row-major, in elements.
Ints strides_of(const Shape& shape);
// NumPy's rule. Throws if the shapes do not broadcast.
Shape broadcast_shapes(const Shape& a, const Shape& b);
// Counts a negative axis from the end. Throws if it is out of range.
size_t normalize_axis(int64_t axis, size_t rank);
// "[1,3,224,224]"
std::string to_string(const Shape& shape);

// "1x3x224x224". Throws a usage error.
Shape parse_shape(const std::string& text);

struct TensorType {
  DType dtype = DType::float32;
  Shape shape;

  size_t rank() const { return shape.size(); }
  int64_t count() const { return element_count(shape); }
  size_t bytes() const { return static_cast<size_t>(count()) * size_of(dtype); }
  bool operator==(const TensorType&) const = default;
};

// "float32[1,3,224,224]"
std::string to_string(const TensorType& type);

}  // namespace vkfuse
