#pragma once

#include "base/capabilities.hpp"
#include "vulkan/device.hpp"
#include "vulkan/disk_cache.hpp"

namespace vkfuse {

// Vulkan leaves it to the driver which lane holds which element of a fragment, so this asks the device. It
// fills `Fragment::held`.
void probe_fragments(vulkan::Device& device, const vulkan::DiskCache& cache, Capabilities& capabilities);

}  // namespace vkfuse
