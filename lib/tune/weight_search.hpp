#pragma once

#include "passes/narrow_weights.hpp"
#include "session/target.hpp"

namespace vkfuse {

struct WeightSearch {
  size_t weights = 0;
  Names kept_wider;
  uint64_t bytes_before = 0;  // of all constants
  uint64_t bytes_after = 0;
  std::optional<double> error;  // against the graph as given, by `sliced_error`; none without inputs
};

// Narrows the graph's weights to `format`. With a tolerance, each stays as wide as the inputs need it to.
WeightSearch narrow_weights(const Target& target, Graph& graph, const Options& options,
                            const std::vector<Tensors>& inputs, WeightFormat format,
                            std::optional<double> tolerance);

}  // namespace vkfuse
