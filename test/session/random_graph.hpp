#pragma once

#include "graph_maker.hpp"

namespace vkfuse {

// A few operators or network blocks in a row, with shared values and several outputs.
Sample random_sample(uint64_t seed);

}  // namespace vkfuse
