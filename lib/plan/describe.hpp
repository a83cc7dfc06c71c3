#pragma once

#include "kernels/catalog.hpp"
#include "plan/plan.hpp"

namespace vkfuse {

// The parts of a step that no variant changes: its nodes, its arithmetic, and its key. The key begins with
// words for a reader, and ends in a hash of the subgraph, its types and layouts, and the generator's version.
// It holds no name from the model, so that equal layers of any model share it.
Step describe_step(const Task& task);
// The words of a key, without its hash.
inline std::string title_of(const std::string& key) { return key.substr(0, key.rfind(' ')); }

}  // namespace vkfuse
