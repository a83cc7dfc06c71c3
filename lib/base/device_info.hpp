#pragma once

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

}  // namespace vkfuse
