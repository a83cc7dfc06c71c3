#pragma once

#include "session/session.hpp"

namespace vkfuse {

struct PrecisionSearch {
  Names kept;  // the labels of the user's nodes to keep in fp32
  size_t layers = 0;
  size_t kept_layers = 0;
  double error_before = 0;  // with no layer kept but those that overflow
  double error_after = 0;
};

// Finds few layers to keep in fp32, so that under fp16 the outputs stay within `tolerance` of fp32's on each
// set of inputs, by `sliced_error`. `open` is as a Session takes it. `progress` hears how many trials are
// done, and about how many there will be.
PrecisionSearch search_precision(const Target& target, const Graph& open, const Options& options,
                                 const std::vector<Tensors>& inputs, double tolerance,
                                 const std::function<void(size_t, size_t)>& progress);

}  // namespace vkfuse
