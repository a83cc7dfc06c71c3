#pragma once

#include "vulkan/device_choice.hpp"
#include "vulkan/features.hpp"
#include "vulkan/instance.hpp"

namespace vkfuse::vulkan {

// A physical device, and all that vkfuse asks of it.
struct Adapter {
  VkPhysicalDevice handle = VK_NULL_HANDLE;
  DeviceInfo info;
  VkPhysicalDeviceProperties properties{};
  VkPhysicalDeviceMemoryProperties memory{};
  uint32_t queue_family = 0;
  uint32_t timestamp_bits = 0;
  uint64_t import_alignment = 0;       // of host memory that the device can use in place; 0 if it cannot
  bool can_require_subgroups = false;  // otherwise they have only one size, or an unknown one
  bool has_budget = false;
  std::vector<const char*> extensions;  // those that `info.capabilities` relies on, as it does
  std::set<Feature> features;           // on these
};

// Those with Vulkan 1.1 and a compute queue, the best first. Throws if there is none.
std::vector<Adapter> find_adapters(const Instance& instance);

std::vector<DeviceInfo> infos_of(const std::vector<Adapter>& adapters);

}  // namespace vkfuse::vulkan
