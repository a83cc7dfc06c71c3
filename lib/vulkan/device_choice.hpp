#pragma once

#include <functional>

#include "base/device_info.hpp"

namespace vkfuse {

struct DeviceOptions {
  std::string selector;   // a listed index, "gpu" or a part of a name; empty for the best device
  bool validate = false;  // run the validation layer, and fail on any message. VKFUSE_VALIDATE=1 does too
  double timeout_seconds = 0;  // after which a submission has hung; 0 for a default that suits the device
  // Hears which device it will be as soon as that is known, which is well before it is open. The device opens
  // without the features that this takes away.
  std::function<void(DeviceInfo&)> on_chosen;
};

// The usable devices, the best first. Throws if there is none.
std::vector<DeviceInfo> list_devices();

// The index of the device that `selector` names.
size_t choose_device(const std::vector<DeviceInfo>& devices, const std::string& selector);

}  // namespace vkfuse
