#include "vulkan/features.hpp"

#include <algorithm>

namespace vkfuse::vulkan {

FeatureChain::FeatureChain(const std::set<Feature>& features) {
  if (features.contains(Feature::subgroup_size))
    add(sizes_, sizes_.subgroupSizeControl, sizes_.computeFullSubgroups);
  if (features.contains(Feature::halves)) add(halves_, halves_.shaderFloat16);
  if (features.contains(Feature::bytes)) flags_.push_back(&halves_.shaderInt8);  // only beside halves
  if (features.contains(Feature::addresses))
    add(addresses_, addresses_.bufferDeviceAddress, head_.features.shaderInt64);
  if (features.contains(Feature::statistics)) add(statistics_, statistics_.pipelineExecutableInfo);
  if (!features.contains(Feature::matrices)) return;
  add(storage_, storage_.storageBuffer16BitAccess);
  add(model_, model_.vulkanMemoryModel, model_.vulkanMemoryModelDeviceScope);  // the second for atomics
  add(types_, types_.shaderSubgroupExtendedTypes);
  add(maintenance_, maintenance_.maintenance4);  // SPIR-V 1.6 gives the workgroup's size by id
#ifdef VK_KHR_cooperative_matrix
  add(matrices_, matrices_.cooperativeMatrix);
#endif
}

bool FeatureChain::is_offered_by(VkPhysicalDevice device) {
  vkGetPhysicalDeviceFeatures2(device, &head_);
  return std::ranges::all_of(flags_, [](const VkBool32* flag) { return *flag == VK_TRUE; });
}

const VkPhysicalDeviceFeatures2& FeatureChain::enabled() {
  for (VkBool32* flag : flags_) *flag = VK_TRUE;
  return head_;
}

}  // namespace vkfuse::vulkan
