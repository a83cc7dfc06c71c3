#pragma once

#include "kernels/kernel.hpp"
#include "plan/plan.hpp"

namespace vkfuse {

// The parts of a step that no variant changes: its nodes, its arithmetic, and its key. The key begins with
// words for a reader, and ends in a hash of the subgraph, its types and layouts, and the generator's version.
// It holds no name from the model, so that equal layers of any model share it.
Step describe_step(const Task& task);

}  // namespace vkfuse
