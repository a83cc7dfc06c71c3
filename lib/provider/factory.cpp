// The two functions by which ONNX Runtime loads a plug-in.

#include <algorithm>

#include "provider/provider.hpp"

namespace vkfuse::provider {
namespace {

// One entry stands for all devices, and the option "device" chooses. Tensors stay in the host's memory, so
// the hardware only serves ONNX Runtime's policies, and it may know of no GPU where Vulkan does.
void list_device(OrtEpFactory* factory, std::span<const OrtHardwareDevice* const> hardware,
                 OrtEpDevice** listed) {
  const auto is_gpu = [](const OrtHardwareDevice* device) {
    return Ort::GetApi().HardwareDevice_Type(device) == OrtHardwareDeviceType_GPU;
  };
  const auto gpu = std::ranges::find_if(hardware, is_gpu);
  Ort::ThrowOnError(Ort::GetEpApi().CreateEpDevice(factory, gpu != hardware.end() ? *gpu : hardware[0],
                                                   nullptr, nullptr, listed));
}

OrtEpFactory* make_factory() {
  auto* factory = new OrtEpFactory{.ort_version_supported = kOrtApiVersion};
  factory->GetName = [](const OrtEpFactory*) noexcept { return kName; };
  factory->GetVendor = [](const OrtEpFactory*) noexcept { return "vkfuse"; };
  factory->GetVendorId = [](const OrtEpFactory*) noexcept { return 0U; };
  factory->GetVersion = [](const OrtEpFactory*) noexcept { return VKFUSE_VERSION; };
  factory->GetSupportedDevices = [](OrtEpFactory* self, const OrtHardwareDevice* const* hardware,
                                    size_t count, OrtEpDevice** listed, size_t room,
                                    size_t* filled) noexcept {
    *filled = count > 0 && room > 0 ? 1 : 0;
    return *filled == 0 ? nullptr : as_status([&] { list_device(self, {hardware, count}, listed); });
  };
  factory->CreateEp = [](OrtEpFactory*, const OrtHardwareDevice* const*, const OrtKeyValuePairs* const*,
                         size_t, const OrtSessionOptions* options, const OrtLogger* logger,
                         OrtEp** made) noexcept {
    return as_status([&] { *made = make_provider(*options, logger); });
  };
  factory->ReleaseEp = [](OrtEpFactory*, OrtEp* provider) noexcept { free_provider(provider); };
  factory->CreateAllocator = [](OrtEpFactory*, const OrtMemoryInfo*, const OrtKeyValuePairs*,
                                OrtAllocator** none) noexcept -> OrtStatus* {
    *none = nullptr;
    return nullptr;
  };
  factory->ReleaseAllocator = [](OrtEpFactory*, OrtAllocator*) noexcept {};
  factory->CreateDataTransfer = [](OrtEpFactory*, OrtDataTransferImpl** none) noexcept -> OrtStatus* {
    *none = nullptr;
    return nullptr;
  };
  factory->IsStreamAware = [](const OrtEpFactory*) noexcept { return false; };
  return factory;
}

}  // namespace
}  // namespace vkfuse::provider

extern "C" [[gnu::visibility("default")]] OrtStatus* CreateEpFactories(const char* /*name*/,
                                                                       const OrtApiBase* base,
                                                                       const OrtLogger* /*logger*/,
                                                                       OrtEpFactory** factories, size_t room,
                                                                       size_t* count) {
  using namespace vkfuse::provider;
  Ort::InitApi(base->GetApi(kOrtApiVersion));
  *count = std::min<size_t>(room, 1);
  return *count == 0 ? nullptr : as_status([&] { factories[0] = make_factory(); });
}

extern "C" [[gnu::visibility("default")]] OrtStatus* ReleaseEpFactory(OrtEpFactory* factory) {
  delete factory;
  return nullptr;
}
