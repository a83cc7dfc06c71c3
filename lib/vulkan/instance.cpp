#include "vulkan/instance.hpp"

#include <array>
#include <cstdlib>

#include "base/error.hpp"
#include "base/text.hpp"

namespace vkfuse::vulkan {
namespace {

constexpr const char* kValidationLayer = "VK_LAYER_KHRONOS_validation";

bool validation_requested_by_environment() {
  const char* value = std::getenv("VKFUSE_VALIDATE");
  return value != nullptr && std::string_view(value) == "1";
}

std::vector<VkExtensionProperties> instance_extensions(const char* layer) {
  return enumerate<VkExtensionProperties>("listing extensions", [&](uint32_t* count, auto items) {
    return vkEnumerateInstanceExtensionProperties(layer, count, items);
  });
}

void require_validation_layer() {
  const auto layers = enumerate<VkLayerProperties>("listing layers", vkEnumerateInstanceLayerProperties);
  const auto is_it = [](const VkLayerProperties& layer) {
    return layer.layerName == std::string_view(kValidationLayer);
  };
  if (std::any_of(layers.begin(), layers.end(), is_it)) return;
  fail(ErrorKind::device, "validation needs the layer {}; install vulkan-validationlayers", kValidationLayer);
}

// Asks the validation layer to check synchronization too, in whichever way its release understands.
class SynchronizationChecks {
 public:
  // Returns the extension to enable.
  const char* attach(VkInstanceCreateInfo& info) {
#ifdef VK_EXT_layer_settings
    if (has_extension(instance_extensions(kValidationLayer), VK_EXT_LAYER_SETTINGS_EXTENSION_NAME)) {
      chain(info, settings_info_);
      return VK_EXT_LAYER_SETTINGS_EXTENSION_NAME;
    }
#endif
    chain(info, features_);
    return VK_EXT_VALIDATION_FEATURES_EXTENSION_NAME;
  }

 private:
#ifdef VK_EXT_layer_settings
  static constexpr VkBool32 kOn = VK_TRUE;
  static constexpr std::array<VkLayerSettingEXT, 2> kSettings{{
      {kValidationLayer, "validate_sync", VK_LAYER_SETTING_TYPE_BOOL32_EXT, 1, &kOn},
      {kValidationLayer, "syncval_shader_accesses_heuristic", VK_LAYER_SETTING_TYPE_BOOL32_EXT, 1, &kOn},
  }};
  VkLayerSettingsCreateInfoEXT settings_info_{.sType = VK_STRUCTURE_TYPE_LAYER_SETTINGS_CREATE_INFO_EXT,
                                              .settingCount = kSettings.size(),
                                              .pSettings = kSettings.data()};
#endif
  static constexpr auto kFeature = VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT;
  VkValidationFeaturesEXT features_{.sType = VK_STRUCTURE_TYPE_VALIDATION_FEATURES_EXT,
                                    .enabledValidationFeatureCount = 1,
                                    .pEnabledValidationFeatures = &kFeature};
};

}  // namespace

Instance::Instance(bool validate) {
  validate = validate || validation_requested_by_environment();
  load_global_functions();
  create(validate);
  load_instance_functions(instance_);
  if (validate) listen();
}

Instance::~Instance() {
  if (!instance_) return;
  if (messenger_) {
    load<PFN_vkDestroyDebugUtilsMessengerEXT>("vkDestroyDebugUtilsMessengerEXT")(instance_, messenger_,
                                                                                 nullptr);
  }
  const auto lock = lock_loader();
  vkDestroyInstance(instance_, nullptr);
}

void Instance::create(bool validate) {
  if (vkEnumerateInstanceVersion) check(vkEnumerateInstanceVersion(&api_version_), "opening Vulkan");
  api_version_ = std::min(api_version_, VK_API_VERSION_1_3);
  if (api_version_ < VK_API_VERSION_1_1) check(VK_ERROR_INCOMPATIBLE_DRIVER, "opening Vulkan");
  const VkApplicationInfo application{
      .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .pEngineName = "vkfuse", .apiVersion = api_version_};
  VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                            .pApplicationInfo = &application};
  std::vector<const char*> extensions;
  const std::vector<VkExtensionProperties> offered = instance_extensions(nullptr);
  if (has_extension(offered, VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME)) {
    extensions.push_back(VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME);
    info.flags = VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR;
  }
  debug_utils_ = validate || has_extension(offered, VK_EXT_DEBUG_UTILS_EXTENSION_NAME);
  if (debug_utils_) extensions.push_back(VK_EXT_DEBUG_UTILS_EXTENSION_NAME);
  SynchronizationChecks synchronization;
  if (validate) {
    require_validation_layer();
    info.enabledLayerCount = 1;
    info.ppEnabledLayerNames = &kValidationLayer;
    extensions.push_back(synchronization.attach(info));
  }
  info.enabledExtensionCount = static_cast<uint32_t>(extensions.size());
  info.ppEnabledExtensionNames = extensions.data();
  const auto lock = lock_loader();
  check(vkCreateInstance(&info, nullptr, &instance_), "opening Vulkan");
}

void Instance::listen() {
  const VkDebugUtilsMessengerCreateInfoEXT info{
      .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
      .messageSeverity =
          VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT | VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
      .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT,
      .pfnUserCallback = on_message,
      .pUserData = this};
  const auto create_messenger = load<PFN_vkCreateDebugUtilsMessengerEXT>("vkCreateDebugUtilsMessengerEXT");
  check(create_messenger(instance_, &info, nullptr, &messenger_), "starting validation");
}

VkBool32 Instance::on_message(VkDebugUtilsMessageSeverityFlagBitsEXT /*severity*/,
                              VkDebugUtilsMessageTypeFlagsEXT /*type*/,
                              const VkDebugUtilsMessengerCallbackDataEXT* data, void* self) {
  auto& instance = *static_cast<Instance*>(self);
  const std::lock_guard lock(instance.mutex_);
  if (instance.first_message_.empty()) instance.first_message_ = data->pMessage;
  return VK_FALSE;
}

void Instance::check_validation() {
  if (!messenger_) return;
  const std::lock_guard lock(mutex_);
  if (first_message_.empty()) return;
  fail(ErrorKind::device, "Vulkan validation failed: {}",
       join(split_lines(std::exchange(first_message_, {})), "\n  "));
}

}  // namespace vkfuse::vulkan
