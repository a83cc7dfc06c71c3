#pragma once

#include <filesystem>

namespace vkfuse::vulkan {

// If `prefix` is an environment with a software driver and a validation layer, adds them to those of the
// system. The loader takes them only from the environment, so this is for a program's own `main`, before it
// starts a thread. The library never calls it.
void add_bundled_drivers(const std::filesystem::path& prefix);

}  // namespace vkfuse::vulkan
