#pragma once

#include "arguments.hpp"
#include "reports/profile.hpp"

// --profile and --trace.

namespace vkfuse::app {

void print_profile(const Plan& plan, const Profile& profile, Console& console);

struct Phase {
  std::string name;
  Interval interval;
  bool background = false;
};

// In Chrome's trace format. The kernels, if `profile` has them, are laid end to end from the start of the
// last phase.
std::string trace_of(const std::vector<Phase>& phases, const Plan& plan, const Profile& profile);

}  // namespace vkfuse::app
