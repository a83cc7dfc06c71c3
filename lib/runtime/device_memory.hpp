#pragma once

#include "plan/plan.hpp"
#include "runtime/copier.hpp"
#include "vulkan/commands.hpp"

namespace vkfuse {

// The buffers of a plan, with its weights in place, and the ways into and out of them.
class DeviceMemory {
 public:
  DeviceMemory(vulkan::Device& device, const Plan& plan);

  std::vector<vulkan::Range> ranges(const std::vector<Region>& regions) const;

  // A value goes in by `write` and then the commands of `record_uploads`, and comes out by the commands of
  // `record_downloads` and then `read`. Both kinds of commands include their barriers.
  void write(const Placed& value, const Tensor& tensor);
  void record_uploads(vulkan::Commands& commands, const std::vector<Placed>& values) const;
  void record_downloads(vulkan::Commands& commands, const std::vector<Placed>& values) const;
  void read(const Placed& value, Tensor& tensor);

  // Reads values from any buffer, slowly.
  Tensors inspect(const std::vector<Placed>& values);
  // Fills all that kernels write with a pattern that is NaN in both precisions.
  void poison() const;

 private:
  // `twin` stands in for a buffer that the host must use but cannot reach.
  struct Slot {
    BufferRole role;
    vulkan::Buffer buffer;
    std::optional<vulkan::Buffer> twin;

    const vulkan::Buffer& host_side() const { return twin ? *twin : buffer; }
  };

  Slot make_slot(const BufferPlan& plan, bool read_by_kernels, const std::string& name) const;
  vulkan::Range range(const Region& region) const;
  std::vector<Region> twinned(const std::vector<Placed>& values) const;
  void clear() const;
  void upload_weights(std::span<const Weight> weights) const;

  vulkan::Device* device_;
  std::vector<Slot> slots_;
  Copier copier_;
  std::optional<vulkan::Buffer> inspected_;  // kept, since pinning host memory is slow
};

}  // namespace vkfuse
