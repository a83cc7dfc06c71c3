#pragma once

#include "arguments.hpp"

// --profile and --trace.

namespace vkfuse::app {

// Over the runs of --repeat, or enough of them for a steady median.
Profile time_kernels(const Arguments& arguments, const Target& target, LoadedPlan& runner,
                     const Tensors& inputs);

void print_profile(const Plan& plan, const Profile& profile, Console& console);
Json profile_json(const Plan& plan, const Profile& profile);

struct Phase {
  std::string name;
  Interval interval;
  bool background = false;
};

// In Chrome's trace format. The kernels, if `profile` has them, are laid end to end from the start of the
// last phase.
std::string trace_of(const std::vector<Phase>& phases, const Plan& plan, const Profile& profile);

}  // namespace vkfuse::app
