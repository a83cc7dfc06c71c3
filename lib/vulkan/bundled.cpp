#include "vulkan/bundled.hpp"

#include <cstdlib>

#include "base/error.hpp"

namespace vkfuse::vulkan {
namespace {

void append_to_variable(const char* variable, const std::filesystem::path& folder) {
  std::error_code ignored;
  if (!std::filesystem::is_directory(folder, ignored)) return;
  const char* before = std::getenv(variable);
  setenv(variable, (before ? fmt::format("{}:{}", before, folder.string()) : folder.string()).c_str(), 1);
}

}  // namespace

void add_bundled_drivers(const std::filesystem::path& prefix) {
  std::error_code ignored;
  if (!std::filesystem::is_directory(prefix / "conda-meta", ignored)) return;
  append_to_variable("VK_ADD_DRIVER_FILES", prefix / "share/vulkan/icd.d");
  append_to_variable("VK_ADD_LAYER_PATH", prefix / "share/vulkan/explicit_layer.d");
}

}  // namespace vkfuse::vulkan
