#pragma once

#include <unordered_set>

#include "graph/bounds.hpp"

namespace vkfuse {

// Drivers may flush a subnormal float to zero. That is an error of 1e-38, until a logarithm, a quotient or a
// comparison magnifies it. These are the values that such an op may depend on, and that kernels must
// therefore compute with gradual underflow.
std::unordered_set<std::string> gradual_values(const Graph& graph, const ValueBounds& bounds);

}  // namespace vkfuse
