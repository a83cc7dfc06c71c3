#include "vulkan/device_info.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "vulkan/adapter.hpp"

namespace vkfuse {

std::vector<DeviceInfo> list_devices() {
  const vulkan::Instance instance(false);
  return infos_of(find_adapters(instance));
}

size_t choose_device(const std::vector<DeviceInfo>& devices, const std::string& selector) {
  for (size_t i = 0; i < devices.size(); ++i) {
    if (selector == std::to_string(i)) return i;
  }
  std::vector<std::string> listed;
  for (size_t i = 0; i < devices.size(); ++i) {
    if (to_lower(devices[i].name).find(to_lower(selector)) != std::string::npos) return i;
    listed.push_back(fmt::format("{} ({})", i, devices[i].name));
  }
  fail(ErrorKind::usage, "no device matches '{}'; choose from {}, or cpu", selector, join(listed, ", "));
}

}  // namespace vkfuse
