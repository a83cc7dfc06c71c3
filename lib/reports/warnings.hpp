#pragma once

#include "session/work.hpp"

// What a user should hear of a compilation, whatever the front.

namespace vkfuse {

// Empty if there are none.
std::string cpu_nodes_warning(const Plan& plan);
// For a line of `Session::pinned`.
std::string pin_note(const std::string& pin);
// The nodes for which there is no kernel, and any tuning that does not apply.
Names warnings_of(const Work& work, const Target& target, const Options& options);

}  // namespace vkfuse
