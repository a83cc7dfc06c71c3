#include "vulkan/buffer.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

namespace vkfuse::vulkan {
namespace {

constexpr VkMemoryPropertyFlags kLocal = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
constexpr VkMemoryPropertyFlags kVisible = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT;
constexpr VkMemoryPropertyFlags kCached = VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
constexpr VkMemoryPropertyFlags kCoherent = VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;

// The properties to look for, the best first.
std::vector<VkMemoryPropertyFlags> wishes_for(Memory memory, bool is_integrated) {
  switch (memory) {
    // The part of the one memory that an integrated GPU calls its own may be small.
    case Memory::device:
      return is_integrated ? std::vector<VkMemoryPropertyFlags>{kLocal, 0} : std::vector{kLocal};
    case Memory::host: return {kVisible | kCached | kCoherent, kVisible | kCached, kVisible};
    case Memory::device_mapped: return {kLocal | kVisible};
    case Memory::unified: return {kLocal | kVisible | kCached};
  }
  return {};
}

// Drivers list the plainer and faster of two matching types first.
std::vector<uint32_t> types_for(Memory memory, const Adapter& adapter, const VkMemoryRequirements& needs) {
  const VkPhysicalDeviceMemoryProperties& offered = adapter.memory;
  std::vector<uint32_t> types;
  for (const VkMemoryPropertyFlags wish :
       wishes_for(memory, adapter.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU)) {
    for (uint32_t i = 0; i < offered.memoryTypeCount; ++i) {
      const VkMemoryType& type = offered.memoryTypes[i];
      const bool plain = (type.propertyFlags & ~(kLocal | kVisible | kCached | kCoherent)) == 0;
      const bool fits =
          (needs.memoryTypeBits >> i & 1U) != 0 && needs.size <= offered.memoryHeaps[type.heapIndex].size;
      if (plain && fits && (type.propertyFlags & wish) == wish) types.push_back(i);
    }
  }
  return types;
}

// What the system will let this process add to each heap. Asking takes time, so small requests do not.
std::array<uint64_t, VK_MAX_MEMORY_HEAPS> room_in_heaps(const Adapter& adapter, uint64_t wanted) {
  constexpr uint64_t kLeastAskedBytes = 8 << 20;
  std::array<uint64_t, VK_MAX_MEMORY_HEAPS> room{};
  for (uint32_t i = 0; i < adapter.memory.memoryHeapCount; ++i) room[i] = adapter.memory.memoryHeaps[i].size;
  if (!adapter.has_budget || wanted < kLeastAskedBytes) return room;
  VkPhysicalDeviceMemoryBudgetPropertiesEXT budget{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT};
  VkPhysicalDeviceMemoryProperties2 head{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2, &budget};
  vkGetPhysicalDeviceMemoryProperties2(adapter.handle, &head);
  for (size_t i = 0; i < room.size(); ++i)
    room[i] = budget.heapBudget[i] - std::min(budget.heapBudget[i], budget.heapUsage[i]);
  return room;
}

std::string describe_room(const Adapter& adapter, Memory memory, uint64_t wanted) {
  const auto room = room_in_heaps(adapter, wanted);
  uint64_t most = 0;
  for (const uint32_t type : types_for(memory, adapter, {.memoryTypeBits = ~0U}))
    most = std::max(most, room[adapter.memory.memoryTypes[type].heapIndex]);
  return most < wanted ? fmt::format(", where {} are free", format_bytes(most)) : "";
}

}  // namespace

Buffer::Buffer(const Device& device, uint64_t bytes, const std::string& name, const void* extension)
    : device_(&device), bytes_(bytes), reservation_(device.reserve_allocation()) {
  constexpr uint64_t kLeastBytes = 4;
  const VkBufferUsageFlags addressed =
      device.has_addresses() && !extension ? VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT : 0;
  const VkBufferCreateInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                .pNext = extension,
                                .size = std::max(bytes, kLeastBytes),
                                .usage = addressed | VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                         VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  buffer_ = {device, device.api().vkCreateBuffer, device.api().vkDestroyBuffer, info, "making a buffer"};
  buffer_.set_name(VK_OBJECT_TYPE_BUFFER, name);
}

Buffer::Buffer(const Device& device, uint64_t bytes, Memory memory, const std::string& name)
    : Buffer(device, bytes, name) {
  if (allocate(memory)) return;
  check(memory == Memory::host ? VK_ERROR_OUT_OF_HOST_MEMORY : VK_ERROR_OUT_OF_DEVICE_MEMORY,
        fmt::format("allocating {} for {}{}", format_bytes(bytes), name,
                    describe_room(device.adapter(), memory, bytes)));
}

std::optional<Buffer> Buffer::try_make(const Device& device, uint64_t bytes, Memory memory,
                                       const std::string& name) {
  Buffer buffer(device, bytes, name);
  if (!buffer.allocate(memory)) return std::nullopt;
  return buffer;
}

std::optional<Buffer> Buffer::try_import(const Device& device, std::span<const std::byte> bytes,
                                         const std::string& name) {
  constexpr auto kHandle = VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT;
  // A larger unit might reach into pages that are not mapped.
  constexpr uint64_t kPage = 4096;
  if (device.adapter().import_alignment == 0 || device.adapter().import_alignment > kPage)
    return std::nullopt;
  const uint64_t lead = reinterpret_cast<uintptr_t>(bytes.data()) % kPage;
  const std::span<std::byte> pages(const_cast<std::byte*>(bytes.data()) - lead,
                                   (lead + bytes.size() + kPage - 1) / kPage * kPage);
  const DeviceFunctions& api = device.api();
  VkMemoryHostPointerPropertiesEXT allowed{VK_STRUCTURE_TYPE_MEMORY_HOST_POINTER_PROPERTIES_EXT};
  if (api.vkGetMemoryHostPointerPropertiesEXT(device.get(), kHandle, pages.data(), &allowed) != VK_SUCCESS)
    return std::nullopt;
  try {
    const VkExternalMemoryBufferCreateInfo external{
        .sType = VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO, .handleTypes = kHandle};
    Buffer buffer(device, pages.size(), name, &external);
    VkMemoryRequirements needs{};
    api.vkGetBufferMemoryRequirements(device.get(), buffer.get(), &needs);
    needs.memoryTypeBits &= allowed.memoryTypeBits;
    const VkPhysicalDeviceMemoryProperties& offered = device.adapter().memory;
    const std::vector<uint32_t> types = types_for(Memory::host, device.adapter(), needs);
    if (types.empty() || needs.size > pages.size() ||
        (offered.memoryTypes[types[0]].propertyFlags & kCoherent) == 0)
      return std::nullopt;
    const VkImportMemoryHostPointerInfoEXT source{
        .sType = VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT,
        .handleType = kHandle,
        .pHostPointer = pages.data()};
    const VkMemoryAllocateInfo info{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                    .pNext = &source,
                                    .allocationSize = pages.size(),
                                    .memoryTypeIndex = types[0]};
    buffer.memory_ = {device, api.vkAllocateMemory, api.vkFreeMemory, info, "importing memory"};
    check(api.vkBindBufferMemory(device.get(), buffer.get(), buffer.memory_.get(), 0), "binding memory");
    buffer.mapped_ = pages;
    return buffer;
  } catch (const Error&) {
    return std::nullopt;  // as for pages that are read-only
  }
}

bool Buffer::allocate(Memory memory) {
  const DeviceFunctions& api = device_->api();
  const VkPhysicalDeviceMemoryProperties& offered = device_->adapter().memory;
  VkMemoryRequirements needs{};
  api.vkGetBufferMemoryRequirements(device_->get(), get(), &needs);
  const VkMemoryAllocateFlagsInfo addressed{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                            .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  const auto room = room_in_heaps(device_->adapter(), needs.size);
  for (const uint32_t type : types_for(memory, device_->adapter(), needs)) {
    if (needs.size > room[offered.memoryTypes[type].heapIndex]) continue;
    const VkMemoryAllocateInfo info{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                    .pNext = device_->has_addresses() ? &addressed : nullptr,
                                    .allocationSize = needs.size,
                                    .memoryTypeIndex = type};
    try {
      memory_ = {*device_, api.vkAllocateMemory, api.vkFreeMemory, info, "allocating memory"};
    } catch (const Error&) {
      continue;  // another heap may have room
    }
    check(api.vkBindBufferMemory(device_->get(), get(), memory_.get(), 0), "binding memory");
    if (memory == Memory::device) return true;
    void* address = nullptr;
    check(api.vkMapMemory(device_->get(), memory_.get(), 0, VK_WHOLE_SIZE, 0, &address), "mapping memory");
    mapped_ = {static_cast<std::byte*>(address), bytes_};
    coherent_ = (offered.memoryTypes[type].propertyFlags & kCoherent) != 0;
    return true;
  }
  return false;
}

uint64_t Buffer::address() const {
  const VkBufferDeviceAddressInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                                       .buffer = get()};
  return device_->api().vkGetBufferDeviceAddress(device_->get(), &info);
}

VkMappedMemoryRange Buffer::whole_range() const {
  return {.sType = VK_STRUCTURE_TYPE_MAPPED_MEMORY_RANGE, .memory = memory_.get(), .size = VK_WHOLE_SIZE};
}

void Buffer::flush() const {
  if (coherent_) return;
  const VkMappedMemoryRange range = whole_range();
  check(device_->api().vkFlushMappedMemoryRanges(device_->get(), 1, &range), "flushing memory");
}

void Buffer::invalidate() const {
  if (coherent_) return;
  const VkMappedMemoryRange range = whole_range();
  check(device_->api().vkInvalidateMappedMemoryRanges(device_->get(), 1, &range), "reading memory");
}

}  // namespace vkfuse::vulkan
