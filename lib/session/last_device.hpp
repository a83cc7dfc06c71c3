#pragma once

#include "base/device_info.hpp"
#include "base/os/disk_cache.hpp"

// Finding the device takes longer than loading a model, and it is nearly always the last process's. So
// planning starts for that one, and counts only if it proves right.

namespace vkfuse {

// Only its id and its capabilities, which may be stale in any way. `choice` is all that the user said of
// devices.
std::optional<DeviceInfo> recall_device(const DiskCache& cache, const std::string& choice);
void remember_device(const DiskCache& cache, const std::string& choice, const DeviceInfo& device);

}  // namespace vkfuse
