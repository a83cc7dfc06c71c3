#pragma once

#include "session/target.hpp"

namespace vkfuse {

// The target that this process has open with the same options of the device and the cache, or else a new one.
// It is for fronts that have no handle of a device, so that their sessions too share one, and its weights.
std::shared_ptr<const Target> shared_target(const Options& options);

}  // namespace vkfuse
