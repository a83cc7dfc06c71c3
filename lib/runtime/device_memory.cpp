#include "runtime/device_memory.hpp"

#include <cstring>

#include "base/error.hpp"

namespace vkfuse {
namespace {

using vulkan::Actor;
using vulkan::Buffer;
using vulkan::Commands;
using vulkan::Memory;

constexpr uint64_t kMostCopiers = 8;
constexpr uint32_t kNanPattern = 0x7FFF7FFF;

const char* name_of(BufferRole role) {
  switch (role) {
    case BufferRole::arena: return "the values between kernels";
    case BufferRole::weights: return "weights";
    case BufferRole::upload: return "inputs";
    case BufferRole::alarms: return "alarms";
    case BufferRole::download: break;
  }
  return "outputs";
}

size_t copiers_for(const Executable& executable) {
  uint64_t largest = 0;
  for (const Submission& submission : executable.submissions) {
    for (const Transfer& value : submission.uploads) largest = std::max(largest, value.region.bytes);
    for (const Transfer& value : submission.downloads) largest = std::max(largest, value.region.bytes);
  }
  return std::min(largest / (kPiecesForAThread * kCopiedPieceBytes), kMostCopiers);
}

// So many elements from `first` on, in their `word_type`.
void write_words(const Tensor& tensor, int64_t first, int64_t count, std::byte* memory) {
  const DType dtype = tensor.dtype();
  if (dtype == word_type(dtype)) {
    std::memcpy(memory, tensor.bytes().data() + first * size_of(dtype), count * size_of(dtype));
  } else if (is_float(dtype)) {
    for (int64_t i = 0; i < count; ++i)
      reinterpret_cast<float*>(memory)[i] = static_cast<float>(tensor.get_double(first + i));
  } else if (is_long(dtype)) {
    for (int64_t i = 0; i < count; ++i) reinterpret_cast<int64_t*>(memory)[i] = tensor.get_int(first + i);
  } else {
    for (int64_t i = 0; i < count; ++i)
      reinterpret_cast<int32_t*>(memory)[i] = static_cast<int32_t>(tensor.get_int(first + i));
  }
}

}  // namespace

DeviceMemory::DeviceMemory(Gpu& gpu, const Executable& executable, const WeightSource& weights)
    : device_(&gpu.device()), copiers_(copiers_for(executable)) {
  for (size_t i = 0; i < executable.buffers.size(); ++i) {
    const BufferPlan& buffer = executable.buffers[i];
    if (buffer.role != BufferRole::weights) slots_.emplace(i, make_slot(buffer, name_of(buffer.role)));
  }
  clear();
  weights_ = gpu.weights().hold(executable.buffers, weights);
}

DeviceMemory::Slot DeviceMemory::make_slot(const BufferPlan& plan, const std::string& name) const {
  const auto make = [&](Memory memory) { return Buffer(*device_, plan.bytes, memory, name); };
  if (plan.role == BufferRole::arena) return {plan.role, make(Memory::device)};
  if (plan.role == BufferRole::alarms) return {plan.role, make(Memory::host)};
  const bool upload = plan.role == BufferRole::upload;
  if (auto shared =
          Buffer::try_make(*device_, plan.bytes, upload ? Memory::device_mapped : Memory::unified, name)) {
    return {plan.role, std::move(*shared)};
  }
  if (plan.is_written_across) return {plan.role, make(Memory::host)};
  return {plan.role, make(Memory::device), make(Memory::host)};
}

// The bytes between values are then the same in every process, and so are the results.
void DeviceMemory::clear() const {
  Commands commands(*device_, "clear");
  for (const auto& [index, slot] : slots_) commands.fill(slot.buffer, 0);
  commands.barrier(Actor::transfer, Actor::host);
  commands.run();
}

vulkan::Range DeviceMemory::range(const Region& region) const {
  const WeightStore::Held& weight = weights_[region.buffer];
  return {weight.buffer ? weight.buffer.get() : &slots_.at(region.buffer).buffer,
          weight.offset + region.offset, region.bytes};
}

std::vector<vulkan::Range> DeviceMemory::ranges(const std::vector<Region>& regions) const {
  std::vector<vulkan::Range> result;
  result.reserve(regions.size());
  for (const Region& region : regions) result.push_back(range(region));
  return result;
}

void DeviceMemory::write(const Transfer& value, const Tensor& tensor) {
  const Buffer& buffer = slots_.at(value.region.buffer).host_side();
  const size_t word = size_of(word_type(tensor.dtype()));
  in_pieces(&copiers_, tensor.count(), word, [&](int64_t begin, int64_t end) {
    write_words(tensor, begin, end - begin, &buffer.mapped()[value.region.offset + begin * word]);
  });
  buffer.flush();
}

void DeviceMemory::write_rows(const Transfer& value, const Rows& rows, const Tensor& source) {
  if (rows.count == 0) return;
  const Slot& slot = slots_.at(value.region.buffer);
  const size_t word = size_of(word_type(source.dtype()));
  const int64_t length = rows.end - rows.begin;
  const int64_t stride = source.count() / rows.count;
  for (int64_t row = 0; row < rows.count; ++row) {
    const uint64_t offset = value.region.offset + (row * rows.stride + rows.begin) * word;
    write_words(source, row * stride + (stride == length ? 0 : rows.begin), length,
                slot.host_side().mapped().data() + offset);
    if (slot.twin)
      unsent_.push_back({{&slot.buffer, offset, length * word}, {&*slot.twin, offset, length * word}});
  }
  slot.host_side().flush();
}

void DeviceMemory::send_rows() {
  if (unsent_.empty()) return;
  Commands commands(*device_, "changed rows");
  for (const auto& [on_device, on_host] : std::exchange(unsent_, {})) commands.copy(on_host, on_device);
  commands.run();
}

void DeviceMemory::read(const Transfer& value, Tensor& tensor) {
  const Buffer& buffer = slots_.at(value.region.buffer).host_side();
  buffer.invalidate();
  const std::byte* const memory = &buffer.mapped()[value.region.offset];
  const DType dtype = tensor.dtype();
  in_pieces(&copiers_, tensor.count(), size_of(word_type(dtype)), [&](int64_t begin, int64_t end) {
    if (dtype == word_type(dtype)) {
      std::memcpy(&tensor.writable_bytes()[begin * size_of(dtype)], memory + begin * size_of(dtype),
                  (end - begin) * size_of(dtype));
    } else if (is_float(dtype)) {
      for (int64_t i = begin; i < end; ++i) tensor.set_double(i, reinterpret_cast<const float*>(memory)[i]);
    } else if (is_long(dtype)) {
      for (int64_t i = begin; i < end; ++i) tensor.set_int(i, reinterpret_cast<const int64_t*>(memory)[i]);
    } else {
      for (int64_t i = begin; i < end; ++i) tensor.set_int(i, reinterpret_cast<const int32_t*>(memory)[i]);
    }
  });
}

std::vector<std::pair<vulkan::Range, vulkan::Range>> DeviceMemory::copies_of(
    const std::vector<Transfer>& values, const Routes& routes) const {
  std::vector<std::pair<vulkan::Range, vulkan::Range>> copies;
  for (const Transfer& value : values) {
    const Region& region = value.region;
    const Slot& slot = slots_.at(region.buffer);
    if (const vulkan::Range* route = route_of(routes, value)) {
      if (route->bytes > 0) copies.emplace_back(range({region.buffer, region.offset, route->bytes}), *route);
    } else if (slot.twin) {
      copies.emplace_back(range(region), vulkan::Range{&slot.host_side(), region.offset, region.bytes});
    }
  }
  return copies;
}

// Submitting makes the host's writes, and those of finished submissions, visible without a barrier.
void DeviceMemory::record_uploads(Commands& commands, const std::vector<Transfer>& values,
                                  const Routes& routes) const {
  const auto copies = copies_of(values, routes);
  for (const auto& [on_device, on_host] : copies) commands.copy(on_host, on_device);
  if (!copies.empty()) commands.barrier(Actor::transfer, Actor::kernel);
}

void DeviceMemory::record_downloads(Commands& commands, const Submission& submission,
                                    const Routes& routes) const {
  const auto copies = copies_of(submission.downloads, routes);
  if (copies.size() < submission.downloads.size() || !submission.alarms.empty())
    commands.barrier(Actor::kernel, Actor::host);
  if (copies.empty()) return;
  commands.barrier(Actor::kernel, Actor::transfer);
  for (const auto& [on_device, on_host] : copies) commands.copy(on_device, on_host);
  commands.barrier(Actor::transfer, Actor::host);
}

void DeviceMemory::take_alarms(const std::vector<Alarm>& alarms, Names& raised) const {
  const Buffer* buffer = nullptr;
  for (const auto& [value, region] : alarms) {
    const Buffer* own = &slots_.at(region.buffer).buffer;
    if (std::exchange(buffer, own) != own) own->invalidate();
    std::byte& set = own->mapped()[region.offset];
    if (set == std::byte{0}) continue;
    raised.push_back(value);
    set = {};
    own->flush();
  }
}

std::span<const std::byte> DeviceMemory::inspect(const Region& region) {
  if (!inspected_ || inspected_->bytes() < region.bytes)
    inspected_.emplace(*device_, region.bytes, Memory::host, "inspected value");
  const Buffer& copy = *inspected_;
  Commands commands(*device_, "inspect");
  commands.copy(range(region), {&copy});
  commands.barrier(Actor::transfer, Actor::host);
  commands.run();
  copy.invalidate();
  return copy.mapped().first(region.bytes);
}

void DeviceMemory::poison() const {
  Commands commands(*device_, "poison");
  for (const auto& [index, slot] : slots_) {
    const bool written = slot.role == BufferRole::arena || slot.role == BufferRole::download;
    if (written) commands.fill(slot.buffer, kNanPattern);
  }
  commands.barrier(Actor::transfer, Actor::host);
  commands.run();
}

}  // namespace vkfuse
