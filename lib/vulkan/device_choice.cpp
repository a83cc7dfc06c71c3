#include "vulkan/device_choice.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "vulkan/adapter.hpp"

namespace vkfuse {

std::vector<DeviceInfo> list_devices() {
  const vulkan::Instance instance(false);
  return infos_of(find_adapters(instance));
}

size_t choose_device(const std::vector<DeviceInfo>& devices, const std::string& selector) {
  // A longer number is a model's, as in 4090.
  const bool is_index = !selector.empty() && selector.size() <= 2 &&
                        selector.find_first_not_of("0123456789") == std::string::npos;
  const std::string word = to_lower(selector);
  std::vector<std::string> listed;
  for (size_t i = 0; i < devices.size(); ++i) {
    const bool matches = is_index        ? std::stoul(word) == i
                         : word == "gpu" ? !devices[i].capabilities.software
                                         : to_lower(devices[i].name).find(word) != std::string::npos;
    if (matches) return i;
    listed.push_back(fmt::format("{} ({})", i, devices[i].name));
  }
  if (word == "gpu")
    fail(ErrorKind::usage, "there is no GPU, only the software device {}; install your GPU's Vulkan driver",
         join(listed, ", "));
  fail(ErrorKind::usage, "no device matches '{}'; choose from {}, or cpu", selector, join(listed, ", "));
}

}  // namespace vkfuse
