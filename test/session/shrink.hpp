#pragma once

#include <functional>

#include "graph_maker.hpp"

namespace vkfuse {

// The smallest part of the sample that still `fails`, found by dropping outputs and later nodes, and by
// turning earlier values into inputs.
Sample shrink(Sample sample, const std::function<bool(const Sample&)>& fails);

}  // namespace vkfuse
