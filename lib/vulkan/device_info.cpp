#include "vulkan/device_info.hpp"

#include <algorithm>
#include <cctype>

#include "base/error.hpp"
#include "base/text.hpp"
#include "vulkan/adapter.hpp"

namespace vkfuse {
namespace {

bool contains_ignoring_case(const std::string& text, const std::string& part) {
  const auto same = [](unsigned char a, unsigned char b) { return std::tolower(a) == std::tolower(b); };
  return std::search(text.begin(), text.end(), part.begin(), part.end(), same) != text.end();
}

}  // namespace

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
    if (contains_ignoring_case(devices[i].name, selector)) return i;
    listed.push_back(fmt::format("{} ({})", i, devices[i].name));
  }
  fail(ErrorKind::usage, "no device matches '{}'; choose from {}, or cpu", selector, join(listed, ", "));
}

}  // namespace vkfuse
