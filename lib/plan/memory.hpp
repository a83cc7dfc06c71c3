#pragma once

#include "plan/steps.hpp"

namespace vkfuse {

// The steps that the device cannot hold.
struct Misfits {
  Evictions evictions;
  Names merges;  // the keys of those with several anchors

  bool empty() const { return evictions.empty() && merges.empty(); }
};

// Gives the drafts their barriers, memory, bindings and shaders, and moves them into the plan's stages with
// the transfers that they need. If there are any misfits, the plan is unusable.
Misfits place_steps(Drafts drafts, const Capabilities& capabilities, Plan& plan);

}  // namespace vkfuse
