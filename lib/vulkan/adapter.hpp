#pragma once

#include "vulkan/device_choice.hpp"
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
  uint64_t import_alignment = 0;        // of host memory that the device can use in place; 0 if it cannot
  std::vector<const char*> extensions;  // those that `info.capabilities` relies on
};

// Those with Vulkan 1.1 and a compute queue, the best first. Throws if there is none.
std::vector<Adapter> find_adapters(const Instance& instance);

std::vector<DeviceInfo> infos_of(const std::vector<Adapter>& adapters);

// The optional features that vkfuse uses, chained for a query or for making a device.
struct Features {
  Features(bool with_subgroup_size, bool with_matrix);
  Features(const Features&) = delete;
  Features& operator=(const Features&) = delete;
  ~Features() = default;

  // The flags that must all be set for `Capabilities::subgroup_size`, and for `Capabilities::matrix`.
  std::vector<VkBool32*> subgroup_size_flags();
  std::vector<VkBool32*> matrix_flags();
  std::vector<VkBool32*> address_flags() { return {&core12.bufferDeviceAddress, &head.features.shaderInt64}; }

  VkPhysicalDeviceFeatures2 head{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  VkPhysicalDeviceSubgroupSizeControlFeatures subgroup_size{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES};
  VkPhysicalDeviceVulkan11Features core11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES};
  VkPhysicalDeviceVulkan12Features core12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  VkPhysicalDeviceMaintenance4Features maintenance4{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_FEATURES};
#ifdef VK_KHR_cooperative_matrix
  VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrix{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR};
#endif
};

}  // namespace vkfuse::vulkan
