#pragma once

#include "graph/graph.hpp"

namespace vkfuse {

// The worst element of a comparison.
struct Difference {
  std::string value;  // the tensor's name
  // Over the largest finite magnitude of the wanted tensor. At least 1 for unequal integers, and infinite
  // where only one side is NaN or infinite.
  double error = 0;
  Ints at;
  double got = 0;
  double want = 0;
};

// Throws if the shapes differ.
Difference compare(const std::string& name, const Tensor& got, const Tensor& want);
// The worst over the tensors of `want` that `got` has too.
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
