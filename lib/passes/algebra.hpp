#pragma once

#include <array>
#include <limits>

#include "passes/editor.hpp"

// Reads a few nodes of float arithmetic as a formula, so that a pattern is stated once, however an exporter
// has ordered and bracketed it. Each function looks a bounded number of nodes back, and stops where the
// order could matter: at an extreme factor, and at terms that cancel.
namespace vkfuse::passes {

// Of a clamp, with low <= high: a minimum above the maximum gives the maximum.
struct Bounds {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
};
Bounds bounds_of(const Node& clamp);

// base * scale + shift
struct Affine {
  std::string base;
  double scale = 1;
  double shift = 0;
};
// The node as arithmetic between scalar constants and one value of the result's shape.
std::optional<Affine> affine_step(const Editor& editor, const Node& node);
// The value as such steps from a base. It stops at a value that is needed elsewhere.
Affine as_affine(const Editor& editor, const std::string& value);

struct Product {
  double coefficient = 1;
  Names factors;
};
// The node's result as a product. A value that is needed elsewhere stays one factor.
Product as_product(const Editor& editor, const Node& node);

// Coefficients, from that of x^0.
using Cubic = std::array<double, 4>;
std::optional<Cubic> as_cubic(const Editor& editor, const std::string& value, const std::string& x);

// Whether a factor may change places with others, as it brings no ordinary number near the ends of the range.
bool is_moderate(double factor);

// Whether (x + first) + second may become x + (first + second), element by element. It may not where the
// second is lost in the first, as is the guard of log(1 - p + 1e-8), or where either is not finite.
bool may_join_terms(const Tensor& first, const Tensor& second);

// Whether `actual` is `expected` as it would be after a few roundings to `dtype`.
bool is_close(double actual, double expected, DType dtype);

// Whether it is a reshape that leaves the last two axes as they are.
bool regroups_batch(const Editor& editor, const Node& node);

}  // namespace vkfuse::passes
