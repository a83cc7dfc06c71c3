#pragma once

#include <functional>
#include <map>

#include "session/target.hpp"

namespace vkfuse {

struct FamilyCheck {
  size_t variants = 0;  // that ran
  std::string failure;  // the first, if any
};

using FamilyChecks = std::map<std::string, FamilyCheck>;

// Runs a few variants of every family of kernels that the device is offered, in both precisions, and judges
// each by the reference on its own inputs. Earlier failures count for nothing. `progress` hears the share
// that is done. It ends early if the device is lost.
FamilyChecks check_families(const Target& target, const std::function<void(double)>& progress);

}  // namespace vkfuse
