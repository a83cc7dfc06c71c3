#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "executable/executable.hpp"
#include "vulkan/buffer.hpp"

namespace vkfuse {

// Writes the bytes of one of an Executable's buffers of weights, over zeros. Any thread may call it.
using WeightSource = std::function<void(size_t buffer, std::span<std::byte> memory)>;

// The weights on a device, each once for all steps, shapes and sessions. Threads may share it.
class WeightStore {
 public:
  // Weights that arrived together share a buffer, which lives while any of them is held.
  struct Held {
    std::shared_ptr<const vulkan::Buffer> buffer;
    uint64_t offset = 0;
  };

  explicit WeightStore(vulkan::Device& device) : device_(&device) {}

  // One entry a buffer, empty for those of other roles. It asks `source` only for what the device lacks.
  std::vector<Held> hold(const std::vector<BufferPlan>& buffers, const WeightSource& source);

  WeightIds ids() const;
  uint64_t bytes() const;

 private:
  struct Entry {
    std::weak_ptr<const vulkan::Buffer> buffer;
    uint64_t offset = 0;
    uint64_t bytes = 0;
  };

  uint64_t aligned(uint64_t bytes) const;
  // These take indices of `buffers`.
  void allocate(std::span<const size_t> missing, const std::vector<BufferPlan>& buffers,
                std::vector<Held>& held) const;
  void upload(std::span<const size_t> missing, const std::vector<BufferPlan>& buffers,
              const std::vector<Held>& held, const WeightSource& source) const;

  vulkan::Device* device_;
  mutable std::mutex mutex_;
  std::map<WeightId, Entry> entries_;
};

}  // namespace vkfuse
