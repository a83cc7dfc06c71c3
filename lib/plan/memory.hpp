#pragma once

#include "plan/steps.hpp"

namespace vkfuse {

// Gives the drafts their barriers, memory, bindings and shaders, and moves them into the plan's stages with
// the transfers that they need. Returns the nodes of steps that exceed a limit of the device; if there are
// any, the plan is unusable.
Evictions place_steps(std::vector<Draft> drafts, const Capabilities& capabilities, Plan& plan);

}  // namespace vkfuse
