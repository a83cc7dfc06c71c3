#pragma once

#include "base/json.hpp"
#include "session/loaded_plan.hpp"
#include "session/work.hpp"

namespace vkfuse {

// Over enough runs for a steady median.
Profile time_kernels(const Target& target, LoadedPlan& runner, const Tensors& inputs, size_t least_runs);

// The same for each part, in the order of `work.plan()`.
Profile time_kernels(const Target& target, const Work& work, size_t least_runs);

struct KernelTime {
  std::string name;
  std::string variant;
  Names nodes;
  double ms = 0;
  double share = 0;
  double gflops = 0;  // a second
  double gbytes = 0;  // a second
};

std::vector<KernelTime> kernel_times(const Plan& plan, const Profile& profile);

Json to_json(const KernelTime& time);
Json profile_json(const Plan& plan, const Profile& profile);

}  // namespace vkfuse
