// Makes Mesa's Intel driver find a GPU that accepts everything and runs nothing. Debian packages such a
// stand-in for the other vendors' kernel drivers, but not for this one. I915_CHIP is the chip's PCI id.
#define _GNU_SOURCE
#include <i915_drm.h>
#include <linux/dma-buf.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <xf86drm.h>

enum { kCores = 8, kUnitsOfACore = 16, kReplyBytes = 256, kAnyVersion = 8 };

static unsigned chip(void) { return (unsigned)strtoul(getenv("I915_CHIP"), NULL, 16); }

static int has_own_memory(void) { return chip() >> 8 == 0x56 || chip() >> 8 == 0xe2; }

static drmDevicePtr the_device(void) {
  // Its buffers are mappings of this node.
  static char* nodes[DRM_NODE_MAX] = {[DRM_NODE_PRIMARY] = "/dev/zero", [DRM_NODE_RENDER] = "/dev/zero"};
  static drmPciBusInfo bus;
  static drmPciDeviceInfo ids;
  static drmDevice device = {.nodes = nodes,
                             .available_nodes = 1 << DRM_NODE_RENDER,
                             .bustype = DRM_BUS_PCI,
                             .businfo.pci = &bus,
                             .deviceinfo.pci = &ids};
  ids = (drmPciDeviceInfo){.vendor_id = 0x8086, .device_id = chip(), .revision_id = kAnyVersion};
  return &device;
}

int drmGetDevices2(uint32_t flags, drmDevicePtr devices[], int most) {
  if (devices && most > 0) devices[0] = the_device();
  return 1;
}

int drmGetDevice2(int file, uint32_t flags, drmDevicePtr* device) {
  *device = the_device();
  return 0;
}

void drmFreeDevice(drmDevicePtr* device) {}

void drmFreeDevices(drmDevicePtr devices[], int count) {}

// One slice, whose masks of cores and of their units are full.
static void describe_topology(struct drm_i915_query_topology_info* info) {
  *info = (struct drm_i915_query_topology_info){.max_slices = 1,
                                                .max_subslices = kCores,
                                                .max_eus_per_subslice = kUnitsOfACore,
                                                .subslice_offset = 1,
                                                .subslice_stride = 1,
                                                .eu_offset = 2,
                                                .eu_stride = kUnitsOfACore / 8};
  info->data[0] = 1;
  memset(&info->data[1], 0xff, 1 + kCores * info->eu_stride);
}

static void describe_memory(struct drm_i915_query_memory_regions* info) {
  info->num_regions = has_own_memory() ? 2 : 1;
  for (unsigned i = 0; i < info->num_regions; ++i) {
    info->regions[i].region.memory_class = i == 0 ? I915_MEMORY_CLASS_SYSTEM : I915_MEMORY_CLASS_DEVICE;
    info->regions[i].probed_size = info->regions[i].unallocated_size = 16ULL << 30;
  }
}

// The first call asks only for the length.
static void query(struct drm_i915_query_item* item) {
  const int is_topology =
      item->query_id == DRM_I915_QUERY_TOPOLOGY_INFO || item->query_id == DRM_I915_QUERY_GEOMETRY_SUBSLICES;
  const int is_known = is_topology || item->query_id == DRM_I915_QUERY_ENGINE_INFO ||
                       item->query_id == DRM_I915_QUERY_MEMORY_REGIONS;
  void* reply = is_known && item->length > 0 ? memset((void*)item->data_ptr, 0, kReplyBytes) : NULL;
  item->length = is_known ? kReplyBytes : -1;
  if (!reply) return;
  if (is_topology) describe_topology(reply);
  if (item->query_id == DRM_I915_QUERY_MEMORY_REGIONS) describe_memory(reply);
  if (item->query_id == DRM_I915_QUERY_ENGINE_INFO)
    ((struct drm_i915_query_engine_info*)reply)->num_engines = 1;
}

static void name_driver(struct drm_version* version) {
  static const char kName[] = "i915";
  if (version->name) memcpy(version->name, kName, sizeof(kName));
  version->name_len = version->date_len = version->desc_len = sizeof(kName) - 1;
}

static void serve(int file, unsigned request, void* data) {
  static atomic_uint handles = 1;
  if (request == DRM_IOCTL_VERSION) name_driver(data);
  if (request == DRM_IOCTL_I915_QUERY) query((void*)((struct drm_i915_query*)data)->items_ptr);
  if (request == DRM_IOCTL_GET_CAP) ((struct drm_get_cap*)data)->value = 1;
  if (request == DRM_IOCTL_I915_GETPARAM) *((struct drm_i915_getparam*)data)->value = kAnyVersion;
  if (request == DRM_IOCTL_I915_GEM_CONTEXT_GETPARAM)
    ((struct drm_i915_gem_context_param*)data)->value = 1ULL << 48;
  if (request == DRM_IOCTL_PRIME_HANDLE_TO_FD) ((struct drm_prime_handle*)data)->fd = dup(file);
  if (request == DRM_IOCTL_SYNCOBJ_CREATE) ((struct drm_syncobj_create*)data)->handle = handles++;
  if (request == DRM_IOCTL_I915_GEM_CREATE) ((struct drm_i915_gem_create*)data)->handle = handles++;
  if (request == DRM_IOCTL_I915_GEM_CREATE_EXT) ((struct drm_i915_gem_create_ext*)data)->handle = handles++;
}

int ioctl(int file, unsigned long request, ...) {
  va_list arguments;
  va_start(arguments, request);
  void* data = va_arg(arguments, void*);
  va_end(arguments);
  if (_IOC_TYPE(request) != DRM_IOCTL_BASE && _IOC_TYPE(request) != DMA_BUF_BASE)
    return (int)syscall(SYS_ioctl, file, request, data);
  serve(file, (unsigned)request, data);
  return 0;
}
