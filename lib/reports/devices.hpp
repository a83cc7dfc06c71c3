#pragma once

#include "base/json.hpp"
#include "session/target.hpp"

namespace vkfuse {

// "NVIDIA H100 (discrete)"
std::string describe_device(const Target& target);
Json device_json(const Target& target);
Json capabilities_json(const DeviceInfo& device);
Json devices_json(const std::vector<DeviceInfo>& devices);

}  // namespace vkfuse
