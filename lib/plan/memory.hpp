#pragma once

#include "plan/steps.hpp"

namespace vkfuse {

// The steps that the device cannot hold.
struct Misfits {
  Evictions evictions;
  Names merges;     // the keys of those with several anchors
  Names unwatched;  // values whose kernels have no binding left for an alarm

  bool empty() const { return evictions.empty() && merges.empty() && unwatched.empty(); }
};

// Gives the drafts their barriers, memory, bindings and shaders, and moves them into the plan's stages with
// the transfers that they need. If there are any misfits, the plan is unusable.
Misfits place_steps(Drafts drafts, const Capabilities& capabilities, Plan& plan);

}  // namespace vkfuse
