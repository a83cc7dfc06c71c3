#include "vulkan/device.hpp"

#include <unistd.h>

#include <chrono>
#include <cstdlib>

#include "base/error.hpp"
#include "base/wording.hpp"

namespace vkfuse::vulkan {
namespace {

// Waking a blocked thread costs tens of microseconds, which matters only to short work.
constexpr auto kPollingTime = std::chrono::milliseconds(5);
constexpr double kGpuTimeoutSeconds = 60;
constexpr double kSoftwareTimeoutSeconds = 3600;
constexpr double kLongestTimeoutSeconds = 1e9;

std::atomic<bool> is_exiting = false;

}  // namespace

Device::Device(const DeviceOptions& options)
    : instance_(options.validate),
      timeout_seconds_(std::min(options.timeout_seconds, kLongestTimeoutSeconds)),
      process_(getpid()) {
  const std::vector<Adapter> adapters = find_adapters(instance_);
  adapter_ = adapters[choose_device(infos_of(adapters), options.selector)];
  if (options.on_chosen) options.on_chosen(adapter_.info);
  if (timeout_seconds_ <= 0) {
    timeout_seconds_ = info().capabilities.software ? kSoftwareTimeoutSeconds : kGpuTimeoutSeconds;
  }
  create();
  // Exit handlers run from the last to the first, so this one comes before the driver's.
  std::atexit([] { is_exiting = true; });
  api_ = functions_of(device_);
  api_.vkGetDeviceQueue(device_, adapter_.queue_family, 0, &queue_);
  if (instance_.has_debug_utils()) {
    set_name_ = instance_.load<PFN_vkSetDebugUtilsObjectNameEXT>("vkSetDebugUtilsObjectNameEXT");
    begin_label_ = instance_.load<PFN_vkCmdBeginDebugUtilsLabelEXT>("vkCmdBeginDebugUtilsLabelEXT");
    end_label_ = instance_.load<PFN_vkCmdEndDebugUtilsLabelEXT>("vkCmdEndDebugUtilsLabelEXT");
  }
}

Device::~Device() {
  if (!may_destroy()) {
    instance_.abandon();
  } else {
    const auto lock = lock_loader();
    api_.vkDestroyDevice(device_, nullptr);
  }
}

bool Device::may_destroy() const { return !hung_ && !is_exiting; }

bool Device::is_inherited() const { return getpid() != process_; }

void Device::check_process() const {
  if (!is_inherited()) return;
  fail(ErrorKind::usage,
       "this session was made before a fork, and a Vulkan device does not survive one; compile the model in "
       "the child process, or start the child without fork");
}

std::shared_ptr<void> Device::reserve_allocation() const {
  const uint32_t taken = ++allocations_;
  std::shared_ptr<void> reservation(nullptr, [this](void* /*none*/) { --allocations_; });
  if (taken > adapter_.properties.limits.maxMemoryAllocationCount)
    check(VK_ERROR_TOO_MANY_OBJECTS, "allocating memory");
  return reservation;
}

void Device::create() {
  if (!info().capabilities.matrix) adapter_.features.erase(Feature::matrices);
  FeatureChain features(adapter_.features);

  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = adapter_.queue_family,
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority};
  const VkDeviceCreateInfo create_info{
      .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
      .pNext = &features.enabled(),
      .queueCreateInfoCount = 1,
      .pQueueCreateInfos = &queue,
      .enabledExtensionCount = static_cast<uint32_t>(adapter_.extensions.size()),
      .ppEnabledExtensionNames = adapter_.extensions.data()};
  const auto lock = lock_loader();
  check(vkCreateDevice(adapter_.handle, &create_info, nullptr, &device_), "opening " + info().name);
}

void Device::set_name(VkObjectType type, uint64_t object, const std::string& name) const {
  const VkDebugUtilsObjectNameInfoEXT naming{.sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_OBJECT_NAME_INFO_EXT,
                                             .objectType = type,
                                             .objectHandle = object,
                                             .pObjectName = name.c_str()};
  const auto lock = lock_loader();
  if (set_name_) set_name_(device_, &naming);
}

void Device::begin_label(VkCommandBuffer commands, const std::string& name) const {
  const VkDebugUtilsLabelEXT label{.sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_LABEL_EXT,
                                   .pLabelName = name.c_str()};
  if (begin_label_) begin_label_(commands, &label);
}

void Device::end_label(VkCommandBuffer commands) const {
  if (end_label_) end_label_(commands);
}

void Device::submit(std::span<const VkCommandBuffer> pieces, VkFence fence) {
  if (hung_) fail(ErrorKind::device, "{} hung earlier, and must be opened again", info().name);
  if (lost_) check(VK_ERROR_DEVICE_LOST, "submitting work");
  check_validation();  // invalid commands could crash the driver
  const std::lock_guard lock(queue_mutex_);
  for (const VkCommandBuffer& commands : pieces) {
    const VkSubmitInfo submission{
        .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands};
    check_work(
        api_.vkQueueSubmit(queue_, 1, &submission, &commands == &pieces.back() ? fence : VK_NULL_HANDLE),
        "submitting work");
  }
}

void Device::check_work(VkResult result, std::string_view doing) {
  if (result == VK_ERROR_DEVICE_LOST) lost_ = true;
  check(result, doing);
}

void Device::wait(VkFence fence) {
  VkResult result = VK_NOT_READY;
  if (!info().capabilities.software) {  // which needs the core that polling would take
    const auto end = std::chrono::steady_clock::now() + kPollingTime;
    while (result == VK_NOT_READY && std::chrono::steady_clock::now() < end) {
      result = api_.vkGetFenceStatus(device_, fence);
    }
  }
  if (result == VK_NOT_READY) {
    result = api_.vkWaitForFences(device_, 1, &fence, VK_TRUE, static_cast<uint64_t>(timeout_seconds_ * 1e9));
  }
  if (result == VK_TIMEOUT) {
    hung_ = true;
    fail(ErrorKind::device,
         "{} did not finish within {} s and may have hung; raise {}, use a smaller batch, or try another {}",
         info().name, timeout_seconds_, spelled("timeout"), spelled("device"));
  }
  check_work(result, "waiting for the device");
  check(api_.vkResetFences(device_, 1, &fence), "resetting a fence");
  check_validation();
}

}  // namespace vkfuse::vulkan
