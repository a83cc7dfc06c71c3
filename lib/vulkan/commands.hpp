#pragma once

#include <array>
#include <functional>

#include "vulkan/buffer.hpp"
#include "vulkan/pipeline.hpp"

namespace vkfuse::vulkan {

enum class Actor { kernel, transfer, host };

// A command buffer that is recorded once and then run any number of times, by one thread at a time. What it
// refers to must outlive it.
class Commands {
 public:
  // `timestamps` is the most that will be recorded.
  Commands(Device& device, const std::string& name, uint32_t timestamps = 0);

  void dispatch(const Pipeline& pipeline, const std::vector<Range>& bindings,
                const std::vector<uint32_t>& push_constants, const std::array<uint32_t, 3>& groups,
                const std::string& label, const std::array<uint32_t, 3>& first_group = {});
  void copy(const Range& from, const Range& to);
  // Of the whole buffer.
  void fill(const Buffer& buffer, uint32_t word);
  // What `later` does from here on waits for, and sees, what `earlier` has done so far.
  void barrier(Actor earlier, Actor later);
  // Notes when all that is recorded so far has finished. Does nothing on a device with no clock.
  void timestamp();

  // For work of this share of a submission. If that would overfill it, what follows goes to the driver
  // separately, so that its watchdog sees progress. Barriers reach across.
  void make_room(double load);

  // Ends the recording if it is open, submits it, calls `meanwhile`, and waits.
  void run(const std::function<void()>& meanwhile = {});
  // The milliseconds from each timestamp to the next, in the last run.
  std::vector<double> intervals_ms() const;

 private:
  VkDescriptorSet make_set(const Pipeline& pipeline, const std::vector<Range>& bindings);

  void begin();
  void end();

  Device* device_;
  // The last command writes to it. The fence proves nothing, since a lost device may signal that too.
  Buffer receipt_;
  std::vector<Handle<VkDescriptorPool>> set_pools_;
  uint32_t descriptors_left_ = 0;  // in the last of them
  Handle<VkQueryPool> queries_;
  uint32_t timestamps_ = 0;
  Handle<VkFence> fence_;
  Handle<VkCommandPool> pool_;
  std::vector<VkCommandBuffer> buffers_;
  VkCommandBuffer buffer_ = VK_NULL_HANDLE;  // the last of them
  VkPipeline bound_ = VK_NULL_HANDLE;
  double load_ = 0;
  bool recording_ = true;
};

}  // namespace vkfuse::vulkan
