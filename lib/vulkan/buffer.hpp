#pragma once

#include <span>

#include "vulkan/device.hpp"

namespace vkfuse::vulkan {

enum class Memory {
  device,         // fast for kernels; the host cannot reach it
  host,           // the host reads and writes it, through its caches where that is possible
  device_mapped,  // fast for kernels, and the host can write it. Not every device has it
  unified,        // fast for kernels and for the host. Not every device has it
};

// A storage buffer with memory of its own.
class Buffer {
 public:
  // Throws if the memory cannot be had.
  Buffer(const Device& device, uint64_t bytes, Memory memory, const std::string& name);
  // Empty if the device has no such memory, or too little.
  static std::optional<Buffer> try_make(const Device& device, uint64_t bytes, Memory memory,
                                        const std::string& name);

  // Over the pages that hold `bytes`, which must outlive it. Empty if the device cannot use them.
  static std::optional<Buffer> try_import(const Device& device, std::span<const std::byte> bytes,
                                          const std::string& name);

  VkBuffer get() const { return buffer_.get(); }
  uint64_t bytes() const { return bytes_; }
  // Only on a device that has addresses.
  uint64_t address() const;
  // Empty for `Memory::device`.
  std::span<std::byte> mapped() const { return mapped_; }
  // Call after the host writes, and before it reads. They do nothing to coherent memory.
  void flush() const;
  void invalidate() const;

 private:
  Buffer(const Device& device, uint64_t bytes, const std::string& name, const void* extension = nullptr);
  bool allocate(Memory memory);
  VkMappedMemoryRange whole_range() const;

  const Device* device_;
  uint64_t bytes_;
  std::shared_ptr<void> reservation_;
  Handle<VkDeviceMemory> memory_;
  Handle<VkBuffer> buffer_;
  std::span<std::byte> mapped_;
  bool coherent_ = true;
};

struct Range {
  const Buffer* buffer = nullptr;
  uint64_t offset = 0;
  uint64_t bytes = 0;

  bool operator==(const Range&) const = default;
};

}  // namespace vkfuse::vulkan
