#include "vulkan/adapter.hpp"

#include <array>
#include <thread>
#include <tuple>

#include "base/error.hpp"
#include "base/text.hpp"
#include "vulkan/family.hpp"

namespace vkfuse::vulkan {
namespace {

constexpr const char* kMatrixExtension = "VK_KHR_cooperative_matrix";
// A driver on top of another API, such as MoltenVK, offers this, and then it must be enabled.
constexpr const char* kPortabilityExtension = "VK_KHR_portability_subset";

struct DeviceType {
  VkPhysicalDeviceType type;
  const char* name;
};

// The best first.
constexpr std::array<DeviceType, 5> kDeviceTypes{{
    {VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU, "discrete"},
    {VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU, "integrated"},
    {VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU, "virtual"},
    {VK_PHYSICAL_DEVICE_TYPE_OTHER, "other"},
    {VK_PHYSICAL_DEVICE_TYPE_CPU, "software"},
}};

size_t rank_of(VkPhysicalDeviceType type) {
  size_t rank = 0;
  while (rank + 1 < kDeviceTypes.size() && kDeviceTypes[rank].type != type) ++rank;
  return rank;
}

// Asks one physical device what it offers.
class Survey {
 public:
  Survey(const Instance& instance, VkPhysicalDevice handle) : instance_(instance) {
    adapter_.handle = handle;
    vkGetPhysicalDeviceProperties(handle, &adapter_.properties);
    vkGetPhysicalDeviceMemoryProperties(handle, &adapter_.memory);
    api_ = std::min(instance.api_version(), adapter_.properties.apiVersion);
    offered_ =
        enumerate<VkExtensionProperties>("listing a device's extensions", [&](uint32_t* count, auto items) {
          return vkEnumerateDeviceExtensionProperties(handle, nullptr, count, items);
        });
  }

  std::optional<Adapter> run() {
    if (api_ < VK_API_VERSION_1_1 || !find_queue()) return std::nullopt;
    if (offers(kPortabilityExtension)) adapter_.extensions.push_back(kPortabilityExtension);
    read_identity();
    read_family();
    read_limits();
    read_compute_units();
    read_subgroups();
    read_float_controls();
    read_imports();
    adopt(Feature::statistics, VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME, UINT32_MAX);
    adapter_.has_budget = offers(VK_EXT_MEMORY_BUDGET_EXTENSION_NAME);
    if (adapter_.has_budget) adapter_.extensions.push_back(VK_EXT_MEMORY_BUDGET_EXTENSION_NAME);
    adapter_.info.matrix_note = read_matrix();
    return adapter_;
  }

 private:
  template <typename Properties>
  Properties query(VkStructureType type) const {
    Properties properties{type};
    VkPhysicalDeviceProperties2 head{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &properties};
    vkGetPhysicalDeviceProperties2(adapter_.handle, &head);
    return properties;
  }

  bool offers(const char* extension) const { return has_extension(offered_, extension); }
  bool offers(const char* extension, uint32_t core_since) const {
    return api_ >= core_since || offers(extension);
  }
  void rely_on(const char* extension, uint32_t core_since) {
    if (api_ < core_since) adapter_.extensions.push_back(extension);
  }
  // Takes the feature if the device has it.
  bool adopt(Feature feature, const char* extension, uint32_t core_since) {
    if (!offers(extension, core_since) || !FeatureChain({feature}).is_offered_by(adapter_.handle))
      return false;
    rely_on(extension, core_since);
    adapter_.features.insert(feature);
    return true;
  }

  Capabilities& capabilities() { return adapter_.info.capabilities; }

  bool find_queue() {
    const auto families =
        enumerate<VkQueueFamilyProperties>("listing queues", [&](uint32_t* count, auto items) {
          vkGetPhysicalDeviceQueueFamilyProperties(adapter_.handle, count, items);
          return VK_SUCCESS;
        });
    for (uint32_t i = 0; i < families.size(); ++i) {
      if ((families[i].queueFlags & VK_QUEUE_COMPUTE_BIT) == 0) continue;
      adapter_.queue_family = i;
      adapter_.timestamp_bits = families[i].timestampValidBits;
      adapter_.info.timestamps = adapter_.timestamp_bits > 0;
      return true;
    }
    return false;
  }

  void read_identity() {
    const VkPhysicalDeviceProperties& properties = adapter_.properties;
    DeviceInfo& info = adapter_.info;
    info.name = capabilities().name = properties.deviceName;
    info.type = kDeviceTypes[rank_of(properties.deviceType)].name;
    capabilities().software = properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
    info.api =
        fmt::format("{}.{}.{}", VK_API_VERSION_MAJOR(properties.apiVersion),
                    VK_API_VERSION_MINOR(properties.apiVersion), VK_API_VERSION_PATCH(properties.apiVersion));
    info.driver = fmt::format("{:#x}", properties.driverVersion);
    if (offers(VK_KHR_DRIVER_PROPERTIES_EXTENSION_NAME, VK_API_VERSION_1_2)) {
      const auto driver =
          query<VkPhysicalDeviceDriverProperties>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES);
      info.driver = fmt::format("{} {}", &driver.driverName[0], &driver.driverInfo[0]);
      note_faults(driver_ = driver.driverID);
    }
    // The pipeline cache's UUID, unlike the device's own, is shared by equal cards.
    const std::string uuid(std::begin(properties.pipelineCacheUUID), std::end(properties.pipelineCacheUUID));
    info.id = fmt::format(
        "{:04x}-{:04x}-{:016x}", properties.vendorID, properties.deviceID,
        stable_hash(fmt::format("{} {} {} {}", info.name, info.driver, properties.driverVersion, uuid)));
    for (uint32_t i = 0; i < adapter_.memory.memoryHeapCount; ++i) {
      const VkMemoryHeap& heap = adapter_.memory.memoryHeaps[i];
      if ((heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) == 0) continue;
      info.memory_bytes = std::max<uint64_t>(info.memory_bytes, heap.size);
    }
  }

  // What Vulkan gives no way to ask.
  void note_faults(VkDriverId driver) {
    if (driver == VK_DRIVER_ID_NVIDIA_PROPRIETARY) capabilities().half_rounding = HalfRounding::by_packing;
    checks_loads_ = driver == VK_DRIVER_ID_NVIDIA_PROPRIETARY || driver == VK_DRIVER_ID_MESA_LLVMPIPE;
    // Older lavapipe ends an invocation's loops after 65,535 turns in all. Nested loops take a few an access.
    if (driver == VK_DRIVER_ID_MESA_LLVMPIPE &&
        adapter_.properties.driverVersion < VK_MAKE_API_VERSION(0, 26, 2, 0)) {
      capabilities().max_accesses = 16'000;
    }
  }

  void read_family() {
    FamilyMarks marks{
        .properties = adapter_.properties, .driver = driver_, .has_float8 = offers("VK_EXT_shader_float8")};
    if (offers(VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME, VK_API_VERSION_1_3))
      marks.least_subgroup = subgroup_sizes().minSubgroupSize;
    if (offers(VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME, VK_API_VERSION_1_3)) {
      marks.has_fast_mixed_dot = query<VkPhysicalDeviceShaderIntegerDotProductProperties>(
                                     VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_PROPERTIES)
                                     .integerDotProduct4x8BitPackedMixedSignednessAccelerated == VK_TRUE;
    }
    capabilities().family = family_of(marks);
  }

  VkPhysicalDeviceSubgroupSizeControlProperties subgroup_sizes() const {
    return query<VkPhysicalDeviceSubgroupSizeControlProperties>(
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES);
  }

  void read_limits() {
    const VkPhysicalDeviceLimits& limits = adapter_.properties.limits;
    Capabilities& result = capabilities();
    result.shared_bytes = limits.maxComputeSharedMemorySize;
    result.max_invocations =
        std::min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]);
    result.max_groups = *std::min_element(std::begin(limits.maxComputeWorkGroupCount),
                                          std::end(limits.maxComputeWorkGroupCount));
    result.max_bindings = std::min({limits.maxPerStageDescriptorStorageBuffers,
                                    limits.maxDescriptorSetStorageBuffers, limits.maxPerStageResources});
    // Shaders read buffers in vectors of 16 bytes.
    result.offset_alignment = std::max(static_cast<uint32_t>(limits.minStorageBufferOffsetAlignment), 16U);
    const auto allocation = query<VkPhysicalDeviceMaintenance3Properties>(
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES);
    uint64_t largest = std::min<uint64_t>(UINT32_MAX, allocation.maxMemoryAllocationSize);
    if (offers(VK_KHR_MAINTENANCE_4_EXTENSION_NAME, VK_API_VERSION_1_3)) {
      const auto buffers = query<VkPhysicalDeviceMaintenance4Properties>(
          VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES);
      largest = std::min<uint64_t>(largest, buffers.maxBufferSize);
    }
    const auto aligned = [&](uint64_t bytes) { return bytes - bytes % result.offset_alignment; };
    result.max_buffer_bytes = aligned(std::min<uint64_t>(largest, limits.maxStorageBufferRange));
    if (api_ >= VK_API_VERSION_1_2 &&
        adopt(Feature::addresses, VK_KHR_BUFFER_DEVICE_ADDRESS_EXTENSION_NAME, VK_API_VERSION_1_2))
      result.max_addressed_bytes = aligned(largest);
  }

  void read_compute_units() {
    uint32_t& units = capabilities().compute_units;
    if (offers(VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME)) {
      units = query<VkPhysicalDeviceShaderSMBuiltinsPropertiesNV>(
                  VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV)
                  .shaderSMCount;
    } else if (offers(VK_AMD_SHADER_CORE_PROPERTIES_EXTENSION_NAME)) {
      const auto cores = query<VkPhysicalDeviceShaderCorePropertiesAMD>(
          VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_AMD);
      units = cores.shaderEngineCount * cores.shaderArraysPerEngineCount * cores.computeUnitsPerShaderArray;
    } else if (capabilities().software) {
      units = std::thread::hardware_concurrency();
    } else {
      constexpr uint32_t kDiscreteUnits = 32;
      units = adapter_.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU
                  ? kDiscreteUnits
                  : capabilities().machine().integrated_units;
    }
    units = std::max(units, 1U);
  }

  void read_subgroups() {
    const auto subgroups =
        query<VkPhysicalDeviceSubgroupProperties>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES);
    capabilities().subgroup_shuffle = (subgroups.supportedStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0 &&
                                      (subgroups.supportedOperations & VK_SUBGROUP_FEATURE_SHUFFLE_BIT) != 0;
    if (!adopt(Feature::subgroup_size, VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME, VK_API_VERSION_1_3))
      return;
    const auto sizes = subgroup_sizes();
    adapter_.can_require_subgroups = (sizes.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0;
    if (!adapter_.can_require_subgroups && sizes.minSubgroupSize != sizes.maxSubgroupSize) return;
    const uint32_t size = std::clamp(static_cast<uint32_t>(capabilities().machine().warp),
                                     sizes.minSubgroupSize, sizes.maxSubgroupSize);
    capabilities().subgroup_size = size;
    if (!adapter_.can_require_subgroups) return;
    capabilities().max_invocations = static_cast<uint32_t>(std::min<uint64_t>(
        capabilities().max_invocations, uint64_t{sizes.maxComputeWorkgroupSubgroups} * size));
  }

  void read_float_controls() {
    const bool has_halves =
        adopt(Feature::halves, VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME, VK_API_VERSION_1_2);
    if (!offers(VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME, VK_API_VERSION_1_2)) return;
    const auto controls = query<VkPhysicalDeviceFloatControlsProperties>(
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES);
    if (controls.shaderSignedZeroInfNanPreserveFloat32 == VK_FALSE) return;
    rely_on(VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME, VK_API_VERSION_1_2);
    capabilities().preserves_nan = true;
    const bool rounds = controls.shaderRoundingModeRTEFloat16 == VK_TRUE &&
                        controls.shaderRoundingModeRTEFloat32 == VK_TRUE &&
                        controls.shaderSignedZeroInfNanPreserveFloat16 == VK_TRUE &&
                        controls.shaderDenormPreserveFloat16 == VK_TRUE &&
                        controls.denormBehaviorIndependence != VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE;
    if (has_halves && rounds && capabilities().half_rounding == HalfRounding::by_hand)
      capabilities().half_rounding = HalfRounding::by_type;
  }

  void read_imports() {
    if (!offers(VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME)) return;
    adapter_.extensions.push_back(VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME);
    adapter_.import_alignment = query<VkPhysicalDeviceExternalMemoryHostPropertiesEXT>(
                                    VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_MEMORY_HOST_PROPERTIES_EXT)
                                    .minImportedHostPointerAlignment;
  }

  // Returns the reason if there is no matrix.
  std::string read_matrix() {
    if (!offers(kMatrixExtension)) return fmt::format("the driver lacks {}", kMatrixExtension);
    if (!capabilities().machine().has_matrices)
      return "this GPU has no matrix units that vkfuse knows of, so its driver would emulate them";
    if (api_ < VK_API_VERSION_1_3) return "matrix kernels need Vulkan 1.3";
    if (capabilities().subgroup_size == 0) return "the subgroup size cannot be fixed";
#ifdef VK_KHR_cooperative_matrix
    if (!adapter_.features.contains(Feature::halves) ||
        !FeatureChain({Feature::matrices}).is_offered_by(adapter_.handle))
      return "the device lacks fp16 arithmetic, storage or the memory model";
    capabilities().matrix =
        largest_fragment(VK_COMPONENT_TYPE_FLOAT16_KHR, VK_COMPONENT_TYPE_FLOAT32_KHR, 16);
    if (!capabilities().matrix) return "the device has no fp16 fragment with fp32 accumulators";
    adapter_.extensions.push_back(kMatrixExtension);
    capabilities().addresses = checks_loads_ && adapter_.features.contains(Feature::addresses);
    adapter_.features.insert(Feature::matrices);
    if (!FeatureChain({Feature::halves, Feature::bytes}).is_offered_by(adapter_.handle)) return {};
    adapter_.features.insert(Feature::bytes);
    capabilities().byte_matrix =
        largest_fragment(VK_COMPONENT_TYPE_SINT8_KHR, VK_COMPONENT_TYPE_SINT32_KHR, 32);
    return {};
#else
    return fmt::format("vkfuse was built with Vulkan headers too old for {}", kMatrixExtension);
#endif
  }

#ifdef VK_KHR_cooperative_matrix
  std::optional<Fragment> largest_fragment(VkComponentTypeKHR operand, VkComponentTypeKHR sum,
                                           uint32_t most_depth) const {
    const auto list = instance_.load<PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR>(
        "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR");
    if (list == nullptr) return std::nullopt;
    const auto forms = enumerate<VkCooperativeMatrixPropertiesKHR>(
        "listing matrix types",
        [&](uint32_t* count, auto items) { return list(adapter_.handle, count, items); },
        {VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR});
    std::optional<Fragment> best;
    for (const VkCooperativeMatrixPropertiesKHR& form : forms) {
      const bool usable = form.scope == VK_SCOPE_SUBGROUP_KHR && form.saturatingAccumulation == VK_FALSE &&
                          form.AType == operand && form.BType == operand && form.CType == sum &&
                          form.ResultType == sum && 16 % form.MSize == 0 &&
                          (form.NSize == 8 || form.NSize == 16) && form.KSize % 8 == 0 &&
                          most_depth % form.KSize == 0;
      if (usable && (!best || form.MSize * form.NSize * form.KSize > best->m * best->n * best->k)) {
        best = Fragment{form.MSize, form.NSize, form.KSize};
      }
    }
    return best;
  }
#endif

  const Instance& instance_;
  Adapter adapter_;
  uint32_t api_ = 0;
  VkDriverId driver_{};
  bool checks_loads_ = false;  // against the end of a binding, with instructions of their own
  std::vector<VkExtensionProperties> offered_;
};

// Of two software devices the newer is better, and of two GPUs the one with more memory.
bool better(const Adapter& a, const Adapter& b) {
  const auto merit = [](const Adapter& adapter) {
    return std::tuple(kDeviceTypes.size() - rank_of(adapter.properties.deviceType),
                      adapter.info.capabilities.software ? 0 : adapter.info.memory_bytes,
                      adapter.properties.apiVersion);
  };
  return merit(a) > merit(b);
}

}  // namespace

std::vector<Adapter> find_adapters(const Instance& instance) {
  const auto handles = enumerate<VkPhysicalDevice>("listing devices", [&](uint32_t* count, auto items) {
    const auto lock = lock_loader();
    return vkEnumeratePhysicalDevices(instance.get(), count, items);
  });
  std::vector<Adapter> adapters;
  for (VkPhysicalDevice handle : handles) {
    if (auto adapter = Survey(instance, handle).run()) adapters.push_back(std::move(*adapter));
  }
  if (adapters.empty()) check(VK_ERROR_INCOMPATIBLE_DRIVER, "looking for a device");
  std::stable_sort(adapters.begin(), adapters.end(), better);
  return adapters;
}

std::vector<DeviceInfo> infos_of(const std::vector<Adapter>& adapters) {
  std::vector<DeviceInfo> infos;
  infos.reserve(adapters.size());
  for (const Adapter& adapter : adapters) infos.push_back(adapter.info);
  return infos;
}

}  // namespace vkfuse::vulkan
