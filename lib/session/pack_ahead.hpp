#pragma once

#include "plan/plan.hpp"

namespace vkfuse {

// Packs weights into host memory, on all cores, for as long as `idle` holds. Their first upload is then a
// copy, which frees that memory.
void pack_ahead(Plan& plan, const std::function<bool()>& idle);

}  // namespace vkfuse
