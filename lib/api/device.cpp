#include "device.hpp"

#include "errors.hpp"

using namespace vkfuse;
using namespace vkfuse::api;

vkfuse_error* vkfuse_device_open(const vkfuse_option* options, size_t count, vkfuse_device** device) {
  return guarded([&] {
    require_pointers("vkfuse_device_open", device);
    if (count > 0) require_pointers("vkfuse_device_open", options);
    Options given;
    for (const auto& [key, value] : std::span(options, count)) {
      require_pointers("vkfuse_device_open", key, value);
      if (!is_of_device(option_row(key)))
        fail(ErrorKind::usage, "'{}' is an option of a model, not of a device", key);
      given.set(key, value);
    }
    auto target = std::make_shared<const Target>(given);
    target->gpu();
    *device = new vkfuse_device{std::move(target)};
  });
}

void vkfuse_device_free(vkfuse_device* device) {
  if (device && !device->target->is_inherited()) delete device;
}

const char* vkfuse_device_name(const vkfuse_device* device) {
  if (device == nullptr) return "";
  return device->target->gpu() ? device->target->gpu()->info().name.c_str() : "cpu";
}

uint64_t vkfuse_device_weight_bytes(const vkfuse_device* device) {
  return device && device->target->gpu() ? device->target->gpu()->weights().bytes() : 0;
}
