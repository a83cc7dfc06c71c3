#include "runtime/device_memory.hpp"

#include <cstring>

#include "base/error.hpp"
#include "base/parallel.hpp"

namespace vkfuse {
namespace {

using vulkan::Actor;
using vulkan::Buffer;
using vulkan::Commands;
using vulkan::Memory;

// Kernels write results up to this size across the bus, which is quicker than a copy after them.
constexpr uint64_t kSmallDownloadBytes = 16 << 10;
// Pinning host memory is slow, so large weights take turns in one piece of it.
constexpr uint64_t kStagingBytes = 64 << 20;
constexpr int64_t kStagingAlignment = 64;
constexpr uint32_t kNanPattern = 0x7FFF7FFF;

const char* name_of(BufferRole role) {
  switch (role) {
    case BufferRole::arena: return "arena";
    case BufferRole::weights: return "weights";
    case BufferRole::upload: return "inputs";
    case BufferRole::download: break;
  }
  return "outputs";
}

uint64_t staged_bytes(const Weight& weight) {
  return round_up(static_cast<int64_t>(weight.region.bytes), kStagingAlignment);
}

uint64_t largest_transfer(const Plan& plan) {
  uint64_t largest = 0;
  for (const Stage& stage : plan.stages) {
    for (const Placed& value : stage.uploads) largest = std::max(largest, value.region.bytes);
    for (const Placed& value : stage.downloads) largest = std::max(largest, value.region.bytes);
  }
  return largest;
}

// Whether the value has the same bytes on the device as on the host.
bool is_verbatim(const Layout& layout) {
  return !layout.axis && layout.rearrangements.empty() &&
         size_of(layout.storage) == size_of(layout.type.dtype);
}

}  // namespace

DeviceMemory::DeviceMemory(vulkan::Device& device, const Plan& plan)
    : device_(&device), copier_(largest_transfer(plan)) {
  std::vector<bool> read_by_kernels(plan.buffers.size());
  for (const Stage& stage : plan.stages) {
    for (const Step& step : stage.steps) {
      for (const Placed& input : step.inputs) read_by_kernels[input.region.buffer] = true;
    }
  }
  for (size_t i = 0; i < plan.buffers.size(); ++i) {
    const BufferPlan& buffer = plan.buffers[i];
    slots_.push_back(
        make_slot(buffer, read_by_kernels[i], fmt::format("buffer {} ({})", i, name_of(buffer.role))));
  }
  clear();
  upload_weights(plan.weights);
}

DeviceMemory::Slot DeviceMemory::make_slot(const BufferPlan& plan, bool read_by_kernels,
                                           const std::string& name) const {
  const auto make = [&](Memory memory) { return Buffer(*device_, plan.bytes, memory, name); };
  if (plan.role == BufferRole::arena || plan.role == BufferRole::weights) {
    return {plan.role, make(Memory::device)};
  }
  const bool upload = plan.role == BufferRole::upload;
  if (auto shared =
          Buffer::try_make(*device_, plan.bytes, upload ? Memory::device_mapped : Memory::unified, name)) {
    return {plan.role, std::move(*shared)};
  }
  if (!upload && !read_by_kernels && plan.bytes <= kSmallDownloadBytes)
    return {plan.role, make(Memory::host)};
  return {plan.role, make(Memory::device), make(Memory::host)};
}

// The bytes between values are then the same in every process, and so are the results.
void DeviceMemory::clear() const {
  Commands commands(*device_, "clear");
  for (const Slot& slot : slots_) commands.fill(slot.buffer, 0);
  commands.barrier(Actor::transfer, Actor::host);
  commands.run();
}

void DeviceMemory::upload_weights(std::span<const Weight> weights) const {
  uint64_t total = 0;
  uint64_t largest = 0;
  for (const Weight& weight : weights) {
    total += staged_bytes(weight);
    largest = std::max(largest, staged_bytes(weight));
  }
  if (total == 0) return;
  const uint64_t piece = std::min(kStagingBytes, device_->info().capabilities.max_buffer_bytes);
  const Buffer staging(*device_, std::clamp(piece, largest, total), Memory::host, "staged weights");
  while (!weights.empty()) {
    Commands commands(*device_, "upload weights");
    std::vector<std::span<std::byte>> pieces;
    uint64_t used = 0;
    for (const Weight& weight : weights) {
      if (used + staged_bytes(weight) > staging.bytes()) break;
      pieces.push_back(staging.mapped().subspan(used, weight.region.bytes));
      commands.copy({&staging, used, weight.region.bytes}, range(weight.region));
      used += staged_bytes(weight);
    }
    parallel_for(pieces.size(), [&](size_t i) {
      std::memset(pieces[i].data(), 0, pieces[i].size());
      weights[i].fill(pieces[i]);
    });
    staging.flush();
    commands.run();
    weights = weights.subspan(pieces.size());
  }
}

vulkan::Range DeviceMemory::range(const Region& region) const {
  return {&slots_[region.buffer].buffer, region.offset, region.bytes};
}

std::vector<vulkan::Range> DeviceMemory::ranges(const std::vector<Region>& regions) const {
  std::vector<vulkan::Range> result;
  result.reserve(regions.size());
  for (const Region& region : regions) result.push_back(range(region));
  return result;
}

void DeviceMemory::write(const Placed& value, const Tensor& tensor) {
  const Buffer& buffer = slots_[value.region.buffer].host_side();
  const std::span<std::byte> memory = buffer.mapped().subspan(value.region.offset, value.region.bytes);
  if (is_verbatim(value.layout)) {
    copier_.copy(tensor.bytes(), memory.data());
  } else {
    pack(tensor, value.layout, memory);
  }
  buffer.flush();
}

void DeviceMemory::read(const Placed& value, Tensor& tensor) {
  const Buffer& buffer = slots_[value.region.buffer].host_side();
  buffer.invalidate();
  const std::span<std::byte> memory = buffer.mapped().subspan(value.region.offset, value.region.bytes);
  if (is_verbatim(value.layout)) {
    copier_.copy(memory.first(tensor.bytes().size()), tensor.writable_bytes().data());
  } else {
    unpack(memory, value.layout, tensor);
  }
}

std::vector<Region> DeviceMemory::twinned(const std::vector<Placed>& values) const {
  std::vector<Region> regions;
  for (const Placed& value : values) {
    if (slots_[value.region.buffer].twin) regions.push_back(value.region);
  }
  return regions;
}

// Submitting makes the host's writes, and those of finished submissions, visible without a barrier.
void DeviceMemory::record_uploads(Commands& commands, const std::vector<Placed>& values) const {
  const std::vector<Region> copies = twinned(values);
  for (const Region& region : copies) {
    commands.copy({&slots_[region.buffer].host_side(), region.offset, region.bytes}, range(region));
  }
  if (!copies.empty()) commands.barrier(Actor::transfer, Actor::kernel);
}

void DeviceMemory::record_downloads(Commands& commands, const std::vector<Placed>& values) const {
  const std::vector<Region> copies = twinned(values);
  if (copies.size() < values.size()) commands.barrier(Actor::kernel, Actor::host);
  if (copies.empty()) return;
  commands.barrier(Actor::kernel, Actor::transfer);
  for (const Region& region : copies) {
    commands.copy(range(region), {&slots_[region.buffer].host_side(), region.offset});
  }
  commands.barrier(Actor::transfer, Actor::host);
}

Tensors DeviceMemory::inspect(const std::vector<Placed>& values) {
  Tensors tensors;
  for (const Placed& value : values) {
    if (!inspected_ || inspected_->bytes() < value.region.bytes) {
      inspected_.emplace(*device_, value.region.bytes, Memory::host, "inspected value");
    }
    const Buffer& copy = *inspected_;
    Commands commands(*device_, "inspect");
    commands.copy(range(value.region), {&copy});
    commands.barrier(Actor::transfer, Actor::host);
    commands.run();
    copy.invalidate();
    unpack(copy.mapped(), value.layout, tensors[value.name] = Tensor(value.layout.type));
  }
  return tensors;
}

void DeviceMemory::poison() const {
  Commands commands(*device_, "poison");
  for (const Slot& slot : slots_) {
    const bool written = slot.role == BufferRole::arena || slot.role == BufferRole::download;
    if (written) commands.fill(slot.buffer, kNanPattern);
  }
  commands.barrier(Actor::transfer, Actor::host);
  commands.run();
}

}  // namespace vkfuse
