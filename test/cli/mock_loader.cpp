// A libvulkan.so.1 that forwards to the real one, except as the variable MOCK_VULKAN says:
//
//   out_of_memory   every allocation fails
//   cannot_open     the device is listed, but does not open
//   bad_pipeline    the driver cannot compile
//   bad_matrices    nor can it, but only with a required subgroup size
//   lost_quietly    the first submission that dispatches is dropped, and its fence signalled
//   lost_at_submit, lost_at_wait, hang   strike the first submission that dispatches.
//                   After a hang, exit handlers crash, as with a driver whose threads are still at work
//   gone_at_exit    the driver has an exit handler, after which destroying anything crashes
//   discrete        a GPU whose memory the host cannot reach, beside host memory that is not coherent
//   cannot_list     listing the devices runs out of memory
//   late_device     the first list of devices is too short, as when one is plugged in
//   small_buffers   maxBufferSize is 64 KiB
//   few_allocations maxMemoryAllocationCount is 2
//   no_submissions  every submission fails
//   tight_budget    each heap has 1 MB to spare
//   native_halves   subnormal halves are said to be kept, as lavapipe does keep them
//   wrong_sums      the shader of tiled attention multiplies where it should add
//   no_timestamps
//   vulkan_1_1

#define VK_NO_PROTOTYPES
#include <dlfcn.h>
#include <vulkan/vulkan_core.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

namespace {

struct Allocation {
  std::vector<char> host_view;  // reaches `mapped` only by a flush, and follows it only by an invalidation
  void* mapped = nullptr;
};

// A loader's entry points have no argument that could carry this.
struct State {
  PFN_vkGetInstanceProcAddr load = reinterpret_cast<PFN_vkGetInstanceProcAddr>(
      dlsym(dlopen(REAL_LOADER, RTLD_NOW | RTLD_LOCAL), "vkGetInstanceProcAddr"));
  VkInstance instance = VK_NULL_HANDLE;
  bool dispatched = false;
  bool listed = false;
  bool gone = false;
  std::map<VkDeviceMemory, Allocation> allocations;
} state;

#define REAL(function) reinterpret_cast<PFN_##function>(state.load(state.instance, #function))

void note_dispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
  state.dispatched = true;
  REAL(vkCmdDispatch)(commands, x, y, z);
}

VkResult lose_at_submit(VkQueue queue, uint32_t count, const VkSubmitInfo* submits, VkFence fence) {
  return state.dispatched ? VK_ERROR_DEVICE_LOST : REAL(vkQueueSubmit)(queue, count, submits, fence);
}

VkResult drop_submission(VkQueue queue, uint32_t count, const VkSubmitInfo* submits, VkFence fence) {
  return REAL(vkQueueSubmit)(queue, state.dispatched ? 0 : count, submits, fence);
}

template <VkResult kFault>
VkResult fail_at_wait(VkDevice device, uint32_t count, const VkFence* fences, VkBool32 all,
                      uint64_t timeout) {
  const VkResult result = REAL(vkWaitForFences)(device, count, fences, all, timeout);
  if (!state.dispatched) return result;
  if (kFault == VK_TIMEOUT) std::atexit(std::abort);
  return kFault;
}

VkResult never_ready(VkDevice /*device*/, VkFence /*fence*/) { return VK_NOT_READY; }

VkResult refuse_device(VkPhysicalDevice /*adapter*/, const VkDeviceCreateInfo* /*info*/,
                       const VkAllocationCallbacks* /*allocator*/, VkDevice* /*device*/) {
  return VK_ERROR_INITIALIZATION_FAILED;
}

VkResult open_until_exit(VkPhysicalDevice adapter, const VkDeviceCreateInfo* info,
                         const VkAllocationCallbacks* allocator, VkDevice* device) {
  std::atexit([] { state.gone = true; });
  return REAL(vkCreateDevice)(adapter, info, allocator, device);
}

void destroy_device(VkDevice device, const VkAllocationCallbacks* allocator) {
  if (state.gone) std::abort();
  REAL(vkDestroyDevice)(device, allocator);
}

void destroy_buffer(VkDevice device, VkBuffer buffer, const VkAllocationCallbacks* allocator) {
  if (state.gone) std::abort();
  REAL(vkDestroyBuffer)(device, buffer, allocator);
}

VkResult refuse_memory(VkDevice /*device*/, const VkMemoryAllocateInfo* /*info*/,
                       const VkAllocationCallbacks* /*allocator*/, VkDeviceMemory* /*memory*/) {
  return VK_ERROR_OUT_OF_DEVICE_MEMORY;
}

VkResult refuse_pipelines(VkDevice /*device*/, VkPipelineCache /*cache*/, uint32_t /*count*/,
                          const VkComputePipelineCreateInfo* /*infos*/,
                          const VkAllocationCallbacks* /*allocator*/, VkPipeline* /*pipelines*/) {
  return VK_ERROR_UNKNOWN;
}

VkResult refuse_matrices(VkDevice device, VkPipelineCache cache, uint32_t count,
                         const VkComputePipelineCreateInfo* infos, const VkAllocationCallbacks* allocator,
                         VkPipeline* pipelines) {
  return infos->stage.pNext
             ? VK_ERROR_UNKNOWN
             : REAL(vkCreateComputePipelines)(device, cache, count, infos, allocator, pipelines);
}

VkResult old_version(uint32_t* version) {
  *version = VK_API_VERSION_1_1;
  return VK_SUCCESS;
}

void queues_without_clock(VkPhysicalDevice device, uint32_t* count, VkQueueFamilyProperties* families) {
  REAL(vkGetPhysicalDeviceQueueFamilyProperties)(device, count, families);
  for (uint32_t i = 0; families != nullptr && i < *count; ++i) families[i].timestampValidBits = 0;
}

VkResult refuse_list(VkInstance /*instance*/, uint32_t* /*count*/, VkPhysicalDevice* /*devices*/) {
  return VK_ERROR_OUT_OF_HOST_MEMORY;
}

VkResult list_late(VkInstance instance, uint32_t* count, VkPhysicalDevice* devices) {
  if (!devices || std::exchange(state.listed, true))
    return REAL(vkEnumeratePhysicalDevices)(instance, count, devices);
  *count = 0;
  return VK_INCOMPLETE;
}

void small_buffers(VkPhysicalDevice device, VkPhysicalDeviceProperties2* properties) {
  REAL(vkGetPhysicalDeviceProperties2)(device, properties);
  auto* next = static_cast<VkPhysicalDeviceMaintenance4Properties*>(properties->pNext);
  if (next && next->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES)
    next->maxBufferSize = 1 << 16;
}

void few_allocations(VkPhysicalDevice device, VkPhysicalDeviceProperties* properties) {
  REAL(vkGetPhysicalDeviceProperties)(device, properties);
  properties->limits.maxMemoryAllocationCount = 2;
}

VkResult refuse_submission(VkQueue /*queue*/, uint32_t /*count*/, const VkSubmitInfo* /*submits*/,
                           VkFence /*fence*/) {
  return VK_ERROR_UNKNOWN;
}

void tight_budget(VkPhysicalDevice device, VkPhysicalDeviceMemoryProperties2* properties) {
  REAL(vkGetPhysicalDeviceMemoryProperties2)(device, properties);
  auto* budget = static_cast<VkPhysicalDeviceMemoryBudgetPropertiesEXT*>(properties->pNext);
  for (size_t i = 0; budget && i < VK_MAX_MEMORY_HEAPS; ++i)
    budget->heapBudget[i] = budget->heapUsage[i] + 1'000'000;
}

void native_halves(VkPhysicalDevice device, VkPhysicalDeviceProperties2* properties) {
  REAL(vkGetPhysicalDeviceProperties2)(device, properties);
  auto* next = static_cast<VkPhysicalDeviceFloatControlsProperties*>(properties->pNext);
  if (next && next->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES)
    next->shaderDenormPreserveFloat16 = VK_TRUE;
}

VkResult spoil_sums(VkDevice device, const VkShaderModuleCreateInfo* info,
                    const VkAllocationCallbacks* allocator, VkShaderModule* module) {
  constexpr uint32_t kAdd = 5U << 16U | 129U;
  constexpr uint32_t kMultiply = 5U << 16U | 133U;
  std::vector<uint32_t> words(info->pCode, info->pCode + info->codeSize / 4);
  const std::string_view bytes(reinterpret_cast<const char*>(info->pCode), info->codeSize);
  if (bytes.find("staged_block") != std::string_view::npos) std::ranges::replace(words, kAdd, kMultiply);
  VkShaderModuleCreateInfo spoiled = *info;
  spoiled.pCode = words.data();
  return REAL(vkCreateShaderModule)(device, &spoiled, allocator, module);
}

// The rest turn a software device, whose one type of memory does everything, into a discrete GPU.

void discrete_properties(VkPhysicalDevice device, VkPhysicalDeviceProperties* properties) {
  REAL(vkGetPhysicalDeviceProperties)(device, properties);
  properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
}

void two_memory_types(VkPhysicalDevice device, VkPhysicalDeviceMemoryProperties* memory) {
  REAL(vkGetPhysicalDeviceMemoryProperties)(device, memory);
  memory->memoryTypeCount = 2;
  memory->memoryTypes[0] = {VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, 0};
  memory->memoryTypes[1] = {VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_CACHED_BIT, 0};
}

void allow_both_types(VkDevice device, VkBuffer buffer, VkMemoryRequirements* needs) {
  REAL(vkGetBufferMemoryRequirements)(device, buffer, needs);
  needs->memoryTypeBits = 3;
}

VkResult allocate_either_type(VkDevice device, const VkMemoryAllocateInfo* info,
                              const VkAllocationCallbacks* allocator, VkDeviceMemory* memory) {
  VkMemoryAllocateInfo real = *info;
  real.memoryTypeIndex = 0;
  const VkResult result = REAL(vkAllocateMemory)(device, &real, allocator, memory);
  state.allocations[*memory] = {
      std::vector<char>(info->memoryTypeIndex == 1 ? info->allocationSize : 0, 'x')};
  return result;
}

VkResult map_host_view(VkDevice device, VkDeviceMemory memory, VkDeviceSize offset, VkDeviceSize size,
                       VkMemoryMapFlags flags, void** address) {
  Allocation& allocation = state.allocations.at(memory);
  if (allocation.host_view.empty()) return VK_ERROR_MEMORY_MAP_FAILED;
  *address = allocation.host_view.data();
  return REAL(vkMapMemory)(device, memory, offset, size, flags, &allocation.mapped);
}

VkResult flush(VkDevice /*device*/, uint32_t /*count*/, const VkMappedMemoryRange* range) {
  const Allocation& allocation = state.allocations.at(range->memory);
  std::memcpy(allocation.mapped, allocation.host_view.data(), allocation.host_view.size());
  return VK_SUCCESS;
}

VkResult invalidate(VkDevice /*device*/, uint32_t /*count*/, const VkMappedMemoryRange* range) {
  Allocation& allocation = state.allocations.at(range->memory);
  std::memcpy(allocation.host_view.data(), allocation.mapped, allocation.host_view.size());
  return VK_SUCCESS;
}

PFN_vkVoidFunction load_device_function(VkDevice device, const char* name);

struct Override {
  std::string_view mode;  // empty for all
  std::string_view name;
  PFN_vkVoidFunction function;
};

#define OVERRIDE(mode, name, function) \
  { mode, #name, reinterpret_cast<PFN_vkVoidFunction>(static_cast<PFN_##name>(function)) }

PFN_vkVoidFunction override_for(std::string_view name) {
  static const std::vector<Override> overrides{
      OVERRIDE("", vkGetDeviceProcAddr, load_device_function),
      OVERRIDE("", vkCmdDispatch, note_dispatch),
      OVERRIDE("out_of_memory", vkAllocateMemory, refuse_memory),
      OVERRIDE("cannot_open", vkCreateDevice, refuse_device),
      OVERRIDE("bad_pipeline", vkCreateComputePipelines, refuse_pipelines),
      OVERRIDE("bad_matrices", vkCreateComputePipelines, refuse_matrices),
      OVERRIDE("lost_quietly", vkQueueSubmit, drop_submission),
      OVERRIDE("lost_at_submit", vkQueueSubmit, lose_at_submit),
      OVERRIDE("lost_at_wait", vkGetFenceStatus, never_ready),
      OVERRIDE("lost_at_wait", vkWaitForFences, fail_at_wait<VK_ERROR_DEVICE_LOST>),
      OVERRIDE("hang", vkGetFenceStatus, never_ready),
      OVERRIDE("hang", vkWaitForFences, fail_at_wait<VK_TIMEOUT>),
      OVERRIDE("gone_at_exit", vkCreateDevice, open_until_exit),
      OVERRIDE("gone_at_exit", vkDestroyDevice, destroy_device),
      OVERRIDE("gone_at_exit", vkDestroyBuffer, destroy_buffer),
      OVERRIDE("cannot_list", vkEnumeratePhysicalDevices, refuse_list),
      OVERRIDE("late_device", vkEnumeratePhysicalDevices, list_late),
      OVERRIDE("small_buffers", vkGetPhysicalDeviceProperties2, small_buffers),
      OVERRIDE("few_allocations", vkGetPhysicalDeviceProperties, few_allocations),
      OVERRIDE("no_submissions", vkQueueSubmit, refuse_submission),
      OVERRIDE("tight_budget", vkGetPhysicalDeviceMemoryProperties2, tight_budget),
      OVERRIDE("native_halves", vkGetPhysicalDeviceProperties2, native_halves),
      OVERRIDE("wrong_sums", vkCreateShaderModule, spoil_sums),
      OVERRIDE("vulkan_1_1", vkEnumerateInstanceVersion, old_version),
      OVERRIDE("no_timestamps", vkGetPhysicalDeviceQueueFamilyProperties, queues_without_clock),
      OVERRIDE("discrete", vkGetPhysicalDeviceProperties, discrete_properties),
      OVERRIDE("discrete", vkGetPhysicalDeviceMemoryProperties, two_memory_types),
      OVERRIDE("discrete", vkGetBufferMemoryRequirements, allow_both_types),
      OVERRIDE("discrete", vkAllocateMemory, allocate_either_type),
      OVERRIDE("discrete", vkMapMemory, map_host_view),
      OVERRIDE("discrete", vkFlushMappedMemoryRanges, flush),
      OVERRIDE("discrete", vkInvalidateMappedMemoryRanges, invalidate),
  };
  const char* mode = std::getenv("MOCK_VULKAN");
  for (const Override& entry : overrides) {
    if (entry.name == name && (entry.mode.empty() || (mode && entry.mode == mode))) return entry.function;
  }
  return nullptr;
}

PFN_vkVoidFunction load_device_function(VkDevice device, const char* name) {
  const PFN_vkVoidFunction function = override_for(name);
  return function ? function : REAL(vkGetDeviceProcAddr)(device, name);
}

}  // namespace

extern "C" __attribute__((visibility("default"))) PFN_vkVoidFunction vkGetInstanceProcAddr(
    VkInstance instance, const char* name) {
  if (instance) state.instance = instance;
  const PFN_vkVoidFunction function = override_for(name);
  return function ? function : state.load(instance, name);
}
