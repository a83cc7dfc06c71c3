#pragma once

#include <vulkan/vulkan_core.h>

// The Vulkan functions that vkfuse calls. They are looked up at run time, so that it starts with no loader.

// clang-format off
#define VKFUSE_GLOBAL_FUNCTIONS(X) \
  X(vkCreateInstance) X(vkEnumerateInstanceExtensionProperties) X(vkEnumerateInstanceLayerProperties) \
  X(vkEnumerateInstanceVersion)
#define VKFUSE_INSTANCE_FUNCTIONS(X) \
  X(vkCreateDevice) X(vkDestroyInstance) X(vkEnumerateDeviceExtensionProperties) \
  X(vkEnumeratePhysicalDevices) X(vkGetDeviceProcAddr) X(vkGetPhysicalDeviceFeatures2) \
  X(vkGetPhysicalDeviceMemoryProperties) X(vkGetPhysicalDeviceProperties) \
  X(vkGetPhysicalDeviceMemoryProperties2) X(vkGetPhysicalDeviceProperties2) X(vkGetPhysicalDeviceQueueFamilyProperties)
#define VKFUSE_DEVICE_FUNCTIONS(X) \
  X(vkAllocateCommandBuffers) X(vkAllocateDescriptorSets) X(vkAllocateMemory) X(vkBeginCommandBuffer) \
  X(vkBindBufferMemory) X(vkCmdBindDescriptorSets) X(vkCmdBindPipeline) X(vkCmdCopyBuffer) \
  X(vkCmdDispatch) X(vkCmdDispatchBase) X(vkCmdFillBuffer) X(vkCmdPipelineBarrier) X(vkCmdPushConstants) X(vkCmdResetQueryPool) \
  X(vkCmdWriteTimestamp) X(vkCreateBuffer) X(vkCreateCommandPool) X(vkCreateComputePipelines) \
  X(vkCreateDescriptorPool) X(vkCreateDescriptorSetLayout) X(vkCreateFence) X(vkCreatePipelineCache) \
  X(vkCreatePipelineLayout) X(vkCreateQueryPool) X(vkCreateShaderModule) X(vkDestroyBuffer) \
  X(vkDestroyCommandPool) X(vkDestroyDescriptorPool) X(vkDestroyDescriptorSetLayout) X(vkDestroyDevice) \
  X(vkDestroyFence) X(vkDestroyPipeline) X(vkDestroyPipelineCache) X(vkDestroyPipelineLayout) \
  X(vkDestroyQueryPool) X(vkDestroyShaderModule) X(vkEndCommandBuffer) X(vkFlushMappedMemoryRanges) \
  X(vkFreeMemory) X(vkGetBufferMemoryRequirements) X(vkGetDeviceQueue) X(vkGetFenceStatus) \
  X(vkGetPipelineCacheData) X(vkGetQueryPoolResults) X(vkInvalidateMappedMemoryRanges) X(vkMapMemory) \
  X(vkQueueSubmit) X(vkResetFences) X(vkUpdateDescriptorSets) X(vkWaitForFences) \
  X(vkGetBufferDeviceAddress) X(vkGetMemoryHostPointerPropertiesEXT) \
  X(vkGetPipelineExecutablePropertiesKHR) X(vkGetPipelineExecutableStatisticsKHR)
// clang-format on

namespace vkfuse::vulkan {

// The loader's own entry points, which are the same for every instance.
#define VKFUSE_DECLARE(name) inline PFN_##name name = nullptr;
VKFUSE_DECLARE(vkGetInstanceProcAddr)
VKFUSE_GLOBAL_FUNCTIONS(VKFUSE_DECLARE)
VKFUSE_INSTANCE_FUNCTIONS(VKFUSE_DECLARE)
#undef VKFUSE_DECLARE

// Each does its work once in a process. The first throws if there is no loader.
void load_global_functions();
void load_instance_functions(VkInstance instance);

struct DeviceFunctions {
#define VKFUSE_DECLARE(name) PFN_##name name = nullptr;
  VKFUSE_DEVICE_FUNCTIONS(VKFUSE_DECLARE)
#undef VKFUSE_DECLARE
};
DeviceFunctions functions_of(VkDevice device);

}  // namespace vkfuse::vulkan
