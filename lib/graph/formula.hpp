#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string_view>

// What an elementwise operator computes.

namespace vkfuse {

// The elements of a value, apart from NaN, lie from `low` to `high`.
struct Ends {
  double low = -HUGE_VAL;
  double high = HUGE_VAL;

  bool within(double least, double most) const { return low >= least && high <= most; }
};

// The inputs x and y, and the attributes a and b in the schema's order. A string counts as its place among
// the choices.
template <typename Number>
struct FormulaOperands {
  Number x;
  Number y;
  Number a;
  Number b;
};

struct Formula {
  // For the reference.
  double (*of_floats)(const FormulaOperands<double>&) = nullptr;
  int64_t (*of_integers)(const FormulaOperands<int64_t>&) = nullptr;  // and of bools
  // For the kernels: an expression of the vec4s x and y and of the attributes by name. Empty where
  // shaders/library has `float_NAME`.
  std::string_view glsl;
  Ends ends;  // whatever the operands
};

// Integers wrap, and NaN wins every comparison.
inline double plus(double a, double b) { return a + b; }
inline double times(double a, double b) { return a * b; }
inline double larger(double a, double b) { return a > b || std::isnan(a) ? a : b; }
inline double smaller(double a, double b) { return a < b || std::isnan(a) ? a : b; }
inline double log_add_exp(double a, double b) {
  const double most = larger(a, b);
  return std::isinf(most) ? most : most + std::log1p(std::exp(-std::abs(a - b)));
}
inline int64_t plus(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
}
inline int64_t times(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
}
inline int64_t larger(int64_t a, int64_t b) { return a > b ? a : b; }
inline int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }

}  // namespace vkfuse
