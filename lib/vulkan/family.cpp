#include "vulkan/family.hpp"

namespace vkfuse::vulkan {
namespace {

enum Vendor : uint32_t {
  kAmd = 0x1002,
  kApple = 0x106b,
  kNvidia = 0x10de,
  kArm = 0x13b5,
  kQualcomm = 0x5143,
  kIntel = 0x8086
};

// The Arc A series, and Arrow Lake H. Other chips of that generation have no matrix units.
bool is_alchemist(uint32_t device) {
  return device >> 8U == 0x56 || device >> 4U == 0x4f8 || device == 0x7d51 || device == 0x7dd1;
}

}  // namespace

GpuFamily family_of(const FamilyMarks& marks) {
  using enum GpuFamily;
  if (marks.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU) return software;
  switch (marks.properties.vendorID) {
    case kNvidia: return marks.driver == VK_DRIVER_ID_NVIDIA_PROPRIETARY ? nvidia : nvk;
    case kAmd:
      if (marks.least_subgroup > 32) return gcn;
      return marks.has_float8 ? rdna4 : marks.has_fast_mixed_dot ? rdna3 : rdna2;
    case kIntel:
      return marks.least_subgroup == 16 ? xe2 : is_alchemist(marks.properties.deviceID) ? alchemist : xe;
    case kQualcomm: return adreno;
    case kArm: return mali;
    case kApple: return apple;
    // Mesa's driver for Apple's GPUs gives Mesa as their vendor.
    default: return std::string_view(&marks.properties.deviceName[0]).starts_with("Apple") ? apple : unknown;
  }
}

}  // namespace vkfuse::vulkan
