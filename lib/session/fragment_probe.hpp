#pragma once

#include "base/os/disk_cache.hpp"
#include "vulkan/device_choice.hpp"

// Vulkan leaves it to the driver which lane holds which element of a fragment, so vkfuse asks the device
// once.
namespace vkfuse {

namespace vulkan {
class Device;
}

// The device's capabilities, with `Fragment::held` filled.
Capabilities probed_capabilities(vulkan::Device& device, const DiskCache& cache);

// The same before the device is open. Empty if that needs an answer which the cache does not hold.
std::optional<Capabilities> recalled_capabilities(const DeviceInfo& info, const DiskCache& cache);
// The same without asking: the cache's answer, or else the layout that the device's family is known to have.
Capabilities unprobed_capabilities(const DeviceInfo& info, const DiskCache& cache);

}  // namespace vkfuse
