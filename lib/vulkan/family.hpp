#pragma once

#include "base/machine.hpp"
#include "vulkan/api.hpp"

namespace vkfuse::vulkan {

// What tells the generations of a vendor's GPUs apart, under any of their drivers.
struct FamilyMarks {
  VkPhysicalDeviceProperties properties{};
  VkDriverId driver{};
  uint32_t least_subgroup = 0;
  bool has_fast_mixed_dot = false;  // of signed and unsigned bytes
  bool has_float8 = false;
};

GpuFamily family_of(const FamilyMarks& marks);

}  // namespace vkfuse::vulkan
