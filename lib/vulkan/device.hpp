#pragma once

#include <sys/types.h>

#include <atomic>
#include <memory>
#include <span>
#include <utility>

#include "vulkan/adapter.hpp"

namespace vkfuse::vulkan {

// An open device with one compute queue. It must outlive all that is made from it. Threads may share it.
class Device {
 public:
  explicit Device(const DeviceOptions& options = {});
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device();

  VkDevice get() const { return device_; }
  const DeviceFunctions& api() const { return api_; }
  const Adapter& adapter() const { return adapter_; }
  const DeviceInfo& info() const { return adapter_.info; }

  bool has_addresses() const { return adapter_.features.contains(Feature::addresses); }

  // Names that debuggers and the validation layer show.
  void set_name(VkObjectType type, uint64_t object, const std::string& name) const;
  void begin_label(VkCommandBuffer commands, const std::string& name) const;
  void end_label(VkCommandBuffer commands) const;

  // Each by itself, with the fence on the last.
  void submit(std::span<const VkCommandBuffer> pieces, VkFence fence);
  // Returns when that work has finished, with the fence reset.
  void wait(VkFence fence);
  // Throws as `check` does. Once the device is lost, `submit` refuses all work.
  void check_work(VkResult result, std::string_view doing);
  // A child of fork has the driver's memory but none of its threads, so any call could wait for ever.
  bool is_inherited() const;
  // Throws if it is.
  void check_process() const;
  bool hung() const { return hung_; }
  // After a hang the device may still be using any object, and while the process exits its driver may be
  // gone.
  bool may_destroy() const;
  bool lost() const { return lost_; }
  // Counts as one of the allocations that the driver allows while it lives. Throws if none is left.
  std::shared_ptr<void> reserve_allocation() const;
  void check_validation() { instance_.check_validation(); }

 private:
  void create();

  Instance instance_;
  Adapter adapter_;
  VkDevice device_ = VK_NULL_HANDLE;
  DeviceFunctions api_{};
  VkQueue queue_ = VK_NULL_HANDLE;
  std::mutex queue_mutex_;
  double timeout_seconds_;
  pid_t process_;
  mutable std::atomic<uint32_t> allocations_ = 0;
  std::atomic<bool> hung_ = false;
  std::atomic<bool> lost_ = false;
  PFN_vkSetDebugUtilsObjectNameEXT set_name_ = nullptr;
  PFN_vkCmdBeginDebugUtilsLabelEXT begin_label_ = nullptr;
  PFN_vkCmdEndDebugUtilsLabelEXT end_label_ = nullptr;
};

// Owns one object of a device.
template <typename Object>
class Handle {
 public:
  using Destroy = void(VKAPI_PTR*)(VkDevice, Object, const VkAllocationCallbacks*);

  Handle() = default;
  // Calls a vkCreate... function, and throws as `check` does.
  template <typename Create, typename Info>
  Handle(const Device& device, Create create, Destroy destroy, const Info& info, std::string_view doing)
      : device_(&device), destroy_(destroy) {
    check(create(device.get(), &info, nullptr, &object_), doing);
  }
  Handle(Handle&& other) noexcept { *this = std::move(other); }
  Handle& operator=(Handle&& other) noexcept {
    std::swap(device_, other.device_);
    std::swap(destroy_, other.destroy_);
    std::swap(object_, other.object_);
    return *this;
  }
  ~Handle() {
    if (object_ && device_->may_destroy()) destroy_(device_->get(), object_, nullptr);
  }

  Object get() const { return object_; }
  void set_name(VkObjectType type, const std::string& name) const {
    device_->set_name(type, reinterpret_cast<uint64_t>(object_), name);
  }

 private:
  const Device* device_ = nullptr;
  Destroy destroy_ = nullptr;
  Object object_ = VK_NULL_HANDLE;
};

}  // namespace vkfuse::vulkan
