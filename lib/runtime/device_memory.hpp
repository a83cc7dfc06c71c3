#pragma once

#include <optional>

#include "base/threads.hpp"
#include "runtime/gpu.hpp"
#include "runtime/imports.hpp"
#include "vulkan/commands.hpp"

namespace vkfuse {

// The elements from `begin` to `end` of each of `count` rows.
struct Rows {
  int64_t count = 0;
  int64_t stride = 0;
  int64_t begin = 0;
  int64_t end = 0;
};

// The buffers of an Executable, with its weights in place, and the ways into and out of them.
class DeviceMemory {
 public:
  DeviceMemory(Gpu& gpu, const Executable& executable, const WeightSource& weights);

  std::vector<vulkan::Range> ranges(const std::vector<Region>& regions) const;

  // A value goes in by `write` and then the commands of `record_uploads`, and comes out by the commands of
  // `record_downloads` and then `read`. Both kinds of commands include their barriers. A value with a route
  // needs only them.
  void write(const Transfer& value, const Tensor& tensor);
  void record_uploads(vulkan::Commands& commands, const std::vector<Transfer>& values,
                      const Routes& routes = {}) const;
  void record_downloads(vulkan::Commands& commands, const Submission& submission,
                        const Routes& routes = {}) const;
  void read(const Transfer& value, Tensor& tensor);
  // Instead of the first two, for a value that is there but for some rows. `source` is all of it, or only
  // those.
  void write_rows(const Transfer& value, const Rows& rows, const Tensor& source);
  void send_rows();
  const std::vector<WeightStore::Held>& weights() const { return weights_; }
  Workers& copiers() { return copiers_; }
  bool has_twin(const Transfer& value) const { return slots_.at(value.region.buffer).twin.has_value(); }
  // Adds the values of those that are set, and clears them.
  void take_alarms(const std::vector<Alarm>& alarms, Names& raised) const;

  // Reads any region, slowly. The bytes hold until the next call.
  std::span<const std::byte> inspect(const Region& region);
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

  Slot make_slot(const BufferPlan& plan, const std::string& name) const;
  vulkan::Range range(const Region& region) const;
  // Both sides of each value that commands must copy, that of the device first.
  std::vector<std::pair<vulkan::Range, vulkan::Range>> copies_of(const std::vector<Transfer>& values,
                                                                 const Routes& routes) const;
  void clear() const;

  vulkan::Device* device_;
  std::map<size_t, Slot> slots_;                                 // by buffer, as are
  std::vector<WeightStore::Held> weights_;                       // these
  std::vector<std::pair<vulkan::Range, vulkan::Range>> unsent_;  // rows in twins, as `copies_of` gives them
  Workers copiers_;                                              // since one thread cannot fill the bus
  std::optional<vulkan::Buffer> inspected_;                      // kept, since pinning host memory is slow
};

}  // namespace vkfuse
