#pragma once

#include "plan/steps.hpp"

namespace vkfuse {

// Moves each step up beside the earliest that it need not wait for, so that side branches, such as a
// detector's heads, add no barriers of their own. What is made before its turn takes memory for longer, and
// that is bounded.
void schedule(Drafts& drafts);

}  // namespace vkfuse
