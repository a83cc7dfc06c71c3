#pragma once

#include <mutex>
#include <string>

#include "vulkan/api.hpp"

namespace vkfuse::vulkan {

// The loader, an instance, and what the validation layer has said of it.
class Instance {
 public:
  explicit Instance(bool validate);
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;
  ~Instance();

  VkInstance get() const { return instance_; }
  uint32_t api_version() const { return api_version_; }
  bool has_debug_utils() const { return debug_utils_; }

  // A function of an extension.
  template <typename Function>
  Function load(const char* name) const {
    return reinterpret_cast<Function>(vkGetInstanceProcAddr(instance_, name));
  }

  // Throws if the validation layer has reported anything since the last call.
  void check_validation();
  // Leaves the instance alive, for a device that may still be running.
  void abandon() { instance_ = VK_NULL_HANDLE; }

 private:
  static VKAPI_ATTR VkBool32 VKAPI_CALL on_message(VkDebugUtilsMessageSeverityFlagBitsEXT severity,
                                                   VkDebugUtilsMessageTypeFlagsEXT type,
                                                   const VkDebugUtilsMessengerCallbackDataEXT* data,
                                                   void* self);
  void create(bool validate);
  void listen();

  VkInstance instance_ = VK_NULL_HANDLE;
  VkDebugUtilsMessengerEXT messenger_ = VK_NULL_HANDLE;
  uint32_t api_version_ = 0;
  bool debug_utils_ = false;
  std::mutex mutex_;
  std::string first_message_;
};

}  // namespace vkfuse::vulkan
