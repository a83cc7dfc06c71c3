#pragma once

#include <set>
#include <vector>

#include "vulkan/api.hpp"

namespace vkfuse::vulkan {

enum class Feature { subgroup_size, halves, bytes, matrices, addresses, statistics };

// Optional features, chained for a query or for making a device.
class FeatureChain {
 public:
  explicit FeatureChain(const std::set<Feature>& features);
  FeatureChain(const FeatureChain&) = delete;
  FeatureChain& operator=(const FeatureChain&) = delete;
  ~FeatureChain() = default;

  bool is_offered_by(VkPhysicalDevice device);
  const VkPhysicalDeviceFeatures2& enabled();

 private:
  template <typename Structure, typename... Flags>
  void add(Structure& structure, Flags&... flags) {
    chain(head_, structure);
    (flags_.push_back(&flags), ...);
  }

  std::vector<VkBool32*> flags_;
  VkPhysicalDeviceFeatures2 head_{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  VkPhysicalDeviceSubgroupSizeControlFeatures sizes_{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES};
  VkPhysicalDeviceShaderFloat16Int8Features halves_{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES};
  VkPhysicalDevice16BitStorageFeatures storage_{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES};
  VkPhysicalDeviceVulkanMemoryModelFeatures model_{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_MEMORY_MODEL_FEATURES};
  VkPhysicalDeviceShaderSubgroupExtendedTypesFeatures types_{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SUBGROUP_EXTENDED_TYPES_FEATURES};
  VkPhysicalDeviceMaintenance4Features maintenance_{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_FEATURES};
  VkPhysicalDeviceBufferDeviceAddressFeatures addresses_{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_BUFFER_DEVICE_ADDRESS_FEATURES};
  VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR statistics_{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR};
#ifdef VK_KHR_cooperative_matrix
  VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrices_{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR};
#endif
};

}  // namespace vkfuse::vulkan
