#pragma once

#include "base/json.hpp"
#include "tune/tune.hpp"

namespace vkfuse::app {

// Each variant's time beside the terms of its prediction, which scripts/fit_machine.py reads.
Json kernels_json(const std::vector<TunedKernel>& tuned, const Capabilities& capabilities);

}  // namespace vkfuse::app
