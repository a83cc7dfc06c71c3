#include "runtime/weight_store.hpp"

#include <algorithm>
#include <cstring>

#include "base/threads.hpp"
#include "vulkan/commands.hpp"

namespace vkfuse {
namespace {

// Pinning host memory is slow, so large weights take turns in one piece of it.
constexpr uint64_t kStagingBytes = 64 << 20;
constexpr int64_t kCacheLine = 128;

void write_weight(const WeightSource& source, size_t buffer, std::span<std::byte> memory) {
  std::memset(memory.data(), 0, memory.size());
  source(buffer, memory);
}

}  // namespace

uint64_t WeightStore::aligned(uint64_t bytes) const {
  return round_up(static_cast<int64_t>(bytes),
                  std::max<int64_t>(device_->info().capabilities.offset_alignment, kCacheLine));
}

std::vector<WeightStore::Held> WeightStore::hold(const std::vector<BufferPlan>& buffers,
                                                 const WeightSource& source) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(entries_, [](const auto& entry) { return entry.second.buffer.expired(); });
  std::vector<Held> held(buffers.size());
  std::vector<size_t> missing;
  for (size_t i = 0; i < buffers.size(); ++i) {
    if (buffers[i].role != BufferRole::weights) continue;
    if (const auto found = entries_.find(buffers[i].weight); found != entries_.end())
      held[i] = {found->second.buffer.lock(), found->second.offset};
    if (!held[i].buffer) missing.push_back(i);
  }
  if (missing.empty()) return held;
  allocate(missing, buffers, held);
  std::vector<size_t> in_place;
  std::vector<size_t> staged;
  for (const size_t i : missing) (held[i].buffer->mapped().empty() ? staged : in_place).push_back(i);
  parallel_for(in_place.size(), [&](size_t n) {
    const size_t i = in_place[n];
    write_weight(source, i, held[i].buffer->mapped().subspan(held[i].offset, buffers[i].bytes));
  });
  for (const size_t i : in_place) held[i].buffer->flush();
  if (!staged.empty()) upload(staged, buffers, held, source);
  for (const size_t i : missing)
    entries_[buffers[i].weight] = {held[i].buffer, held[i].offset, aligned(buffers[i].bytes)};
  return held;
}

void WeightStore::allocate(std::span<const size_t> missing, const std::vector<BufferPlan>& buffers,
                           std::vector<Held>& held) const {
  while (!missing.empty()) {
    uint64_t bytes = 0;
    size_t count = 0;
    for (; count < missing.size(); ++count) {
      const uint64_t end = aligned(bytes) + buffers[missing[count]].bytes;
      if (count > 0 && end > device_->info().capabilities.max_buffer_bytes) break;
      held[missing[count]].offset = aligned(std::exchange(bytes, end));
    }
    std::optional<vulkan::Buffer> unified =
        vulkan::Buffer::try_make(*device_, bytes, vulkan::Memory::unified, "weights");
    const auto buffer = std::make_shared<const vulkan::Buffer>(
        unified ? std::move(*unified) : vulkan::Buffer(*device_, bytes, vulkan::Memory::device, "weights"));
    for (const size_t i : missing.first(count)) held[i].buffer = buffer;
    missing = missing.subspan(count);
  }
}

void WeightStore::upload(std::span<const size_t> missing, const std::vector<BufferPlan>& buffers,
                         const std::vector<Held>& held, const WeightSource& source) const {
  uint64_t total = 0;
  uint64_t largest = 0;
  for (const size_t i : missing) {
    total += aligned(buffers[i].bytes);
    largest = std::max(largest, buffers[i].bytes);
  }
  const uint64_t piece = std::min(kStagingBytes, device_->info().capabilities.max_buffer_bytes);
  const vulkan::Buffer staging(*device_, std::clamp(piece, largest, total), vulkan::Memory::host,
                               "staged weights");
  while (!missing.empty()) {
    vulkan::Commands commands(*device_, "upload weights");
    std::vector<std::span<std::byte>> pieces;
    uint64_t used = 0;
    for (const size_t i : missing) {
      const uint64_t bytes = buffers[i].bytes;
      if (used + bytes > staging.bytes()) break;
      pieces.push_back(staging.mapped().subspan(used, bytes));
      commands.copy({&staging, used, bytes}, {held[i].buffer.get(), held[i].offset});
      used += aligned(bytes);
    }
    parallel_for(pieces.size(), [&](size_t i) { write_weight(source, missing[i], pieces[i]); });
    staging.flush();
    commands.run();
    missing = missing.subspan(pieces.size());
  }
}

WeightIds WeightStore::ids() const {
  const std::scoped_lock lock(mutex_);
  WeightIds ids;
  for (const auto& [id, entry] : entries_) {
    if (!entry.buffer.expired()) ids.insert(id);
  }
  return ids;
}

uint64_t WeightStore::bytes() const {
  const std::scoped_lock lock(mutex_);
  uint64_t bytes = 0;
  for (const auto& [id, entry] : entries_) bytes += entry.buffer.expired() ? 0 : entry.bytes;
  return bytes;
}

}  // namespace vkfuse
