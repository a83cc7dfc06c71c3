#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/capabilities.hpp"

namespace vkfuse {

struct DeviceInfo {
  std::string name;
  std::string type;    // discrete, integrated, virtual, other or software
  std::string driver;  // its name and release
  std::string api;     // "1.3.230"
  std::string id;      // changes with the device and with its driver; safe in a file name
  uint64_t memory_bytes = 0;
  bool timestamps = false;
  std::string matrix_note;  // why `capabilities.matrix` is empty
  Capabilities capabilities;
};

struct DeviceOptions {
  std::string selector;   // a listed index, "gpu" or a part of a name; empty for the best device
  bool validate = false;  // run the validation layer, and fail on any message. VKFUSE_VALIDATE=1 does too
  double timeout_seconds = 0;  // after which a submission has hung; 0 for a default that suits the device
  bool matrix = true;  // if not, the device opens without them, in case they are what its driver gets wrong
  // Hears which device it will be as soon as that is known, which is well before it is open.
  std::function<void(const DeviceInfo&)> on_chosen;
};

// The usable devices, the best first. Throws if there is none.
std::vector<DeviceInfo> list_devices();

// The index of the device that `selector` names.
size_t choose_device(const std::vector<DeviceInfo>& devices, const std::string& selector);

}  // namespace vkfuse
