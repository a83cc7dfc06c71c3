#include "vulkan/api.hpp"

#include "base/error.hpp"
#include "base/wording.hpp"

namespace vkfuse::vulkan {
namespace {

std::string explain(VkResult result) {
  switch (result) {
    case VK_ERROR_OUT_OF_HOST_MEMORY:
      return "the host is out of memory; close other programs, or use a smaller batch";
    case VK_ERROR_OUT_OF_DEVICE_MEMORY:
      return fmt::format("the device is out of memory; try {}, a smaller batch or another {}",
                         spelled("precision", {"fp16"}), spelled("device"));
    case VK_ERROR_DEVICE_LOST:
      return fmt::format(
          "the device was lost: its driver reset it or crashed; run again, update the driver, or try {} or "
          "another {}",
          spelled("limits", {"minimal"}), spelled("device"));
    case VK_ERROR_TOO_MANY_OBJECTS:
      return "the driver allows no more allocations; free other sessions, or try another " +
             spelled("device");
    case VK_ERROR_INCOMPATIBLE_DRIVER:
    case VK_ERROR_INITIALIZATION_FAILED:
      return "no working Vulkan 1.1 driver; install your GPU's driver (mesa-vulkan-drivers has a software "
             "one), or use " +
             spelled("device", {"cpu"});
    default:
      return fmt::format("the driver returned VkResult {}; update it, or try another {}",
                         static_cast<int>(result), spelled("device"));
  }
}

}  // namespace

std::unique_lock<std::mutex> lock_loader() {
  static std::mutex mutex;
  return std::unique_lock(mutex);
}

void check(VkResult result, std::string_view doing) {
  if (result < VK_SUCCESS) fail(ErrorKind::device, "while {}: {}", doing, explain(result));
}

}  // namespace vkfuse::vulkan
