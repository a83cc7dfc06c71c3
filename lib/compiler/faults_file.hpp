#pragma once

#include <filesystem>

#include "base/device_info.hpp"
#include "compiler/options.hpp"

namespace vkfuse {

// The kernel families that failed the self-test on a device with its present driver. They are kept beside the
// cache, and heeded even where the options turn that off.
std::set<std::string> read_faults(const Options& options, const DeviceInfo& device);
// In place of any earlier ones.
void write_faults(const Options& options, const DeviceInfo& device, const std::set<std::string>& families);

}  // namespace vkfuse
