#pragma once

#include <functional>

#include "graph/graph.hpp"

namespace vkfuse {

// The worst element of a comparison.
struct Difference {
  std::string value;  // the tensor's name
  // Over the element's scale. At least 1 for unequal integers, and infinite where only one side is NaN or
  // infinite, or where the tensor is missing.
  double error = 0;
  Ints at;
  double got = 0;
  double want = 0;
  bool missing = false;
};

// Of a tensor that was never produced.
Difference missing(const std::string& name);

// Writes the scales of the elements from `begin` on. Any thread may call it.
using Scales = std::function<void(int64_t begin, std::span<double> scales)>;

// Throws if the shapes differ.
Difference compare(const std::string& name, const Tensor& got, const Tensor& want, const Scales& scales);
// The same, on the one scale of the largest finite magnitude in `want`.
Difference compare(const std::string& name, const Tensor& got, const Tensor& want);
// The worst over the tensors of `want`.
Difference compare(const Tensors& got, const Tensors& want);

// "y[0,3] is 1.5, want 2 (error 0.25)"
std::string to_string(const Difference& difference);

// Over the finite elements. Both ends are 0 if there is none.
struct ValueRange {
  double min = 0;
  double max = 0;
  int64_t not_finite = 0;

  double magnitude() const { return std::max(-min, max); }
};
ValueRange range_of(const Tensor& tensor);

}  // namespace vkfuse
