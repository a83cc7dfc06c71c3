#pragma once

#include <optional>

#include "vulkan/device.hpp"

namespace vkfuse::vulkan {

// What a driver says of a pipeline, in its own units. Empty where it says nothing.
struct Statistics {
  std::optional<uint64_t> registers;
  std::optional<uint64_t> spills;  // of registers to memory
};

// The pipeline must have been made to capture them, if the device can.
Statistics statistics_of(const Device& device, VkPipeline pipeline);

}  // namespace vkfuse::vulkan
