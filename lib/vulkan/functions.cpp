#include "vulkan/functions.hpp"

#include <mutex>

#include "base/error.hpp"
#include "base/os/shared_library.hpp"
#include "base/wording.hpp"

namespace vkfuse::vulkan {

#define VKFUSE_LOAD(name) name = reinterpret_cast<PFN_##name>(vkGetInstanceProcAddr(instance, #name));

void load_global_functions() {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (vkGetInstanceProcAddr) return;
  try {
    const SharedLibrary loader(
        "libvulkan.so.1",
        "install the Vulkan loader (libvulkan1 on Debian and Ubuntu) and your GPU's driver, or use " +
            spelled("device", {"cpu"}));
    vkGetInstanceProcAddr =
        reinterpret_cast<PFN_vkGetInstanceProcAddr>(loader.symbol("vkGetInstanceProcAddr"));
  } catch (const Error& error) {
    throw Error(ErrorKind::device, error.what());
  }
  VkInstance instance = VK_NULL_HANDLE;
  VKFUSE_GLOBAL_FUNCTIONS(VKFUSE_LOAD)
}

void load_instance_functions(VkInstance instance) {
  static std::once_flag once;
  std::call_once(once, [&] { VKFUSE_INSTANCE_FUNCTIONS(VKFUSE_LOAD) });
}

#undef VKFUSE_LOAD

DeviceFunctions functions_of(VkDevice device) {
#define VKFUSE_LOAD(name) reinterpret_cast<PFN_##name>(vkGetDeviceProcAddr(device, #name)),
  return {VKFUSE_DEVICE_FUNCTIONS(VKFUSE_LOAD)};
#undef VKFUSE_LOAD
}

}  // namespace vkfuse::vulkan
