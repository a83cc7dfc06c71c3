#include "vulkan/pipeline.hpp"

#include <cstring>

#include "base/digest.hpp"
#include "base/error.hpp"

namespace vkfuse::vulkan {
namespace {

std::string content_of(const Device& device, VkPipelineCache cache) {
  size_t size = 0;
  if (device.api().vkGetPipelineCacheData(device.get(), cache, &size, nullptr) != VK_SUCCESS) return {};
  std::string bytes(size, '\0');
  if (device.api().vkGetPipelineCacheData(device.get(), cache, &size, bytes.data()) != VK_SUCCESS) return {};
  bytes.resize(size);
  return bytes;
}

}  // namespace

std::string pipeline_key(const Module& module) {
  return fmt::format("{} {} {} {}", module.bindings, module.subgroup_size, module.runs_in_pieces,
                     to_string(digest_of(std::as_bytes(std::span(module.spirv)))));
}

// Each pipeline has a driver cache of its own, so a model reads only what it uses, and neither threads nor
// processes have anything to merge.
Pipeline::Pipeline(const Device& device, const Module& module, const DiskCache& cache) {
  make_layouts(device, module.bindings);
  const std::string key = fmt::format("pipeline {}\n{}", device.info().id, pipeline_key(module));
  const std::string saved = cache.find(key).value_or("");
  const VkPipelineCacheCreateInfo info{.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                       .initialDataSize = saved.size(),
                                       .pInitialData = saved.empty() ? nullptr : saved.data()};
  const Handle<VkPipelineCache> driver_cache(device, device.api().vkCreatePipelineCache,
                                             device.api().vkDestroyPipelineCache, info, "making a cache");
  make_pipeline(device, module, driver_cache.get());
  statistics_ = statistics_of(device, get());
  if (saved.empty() && cache.enabled()) cache.store(key, content_of(device, driver_cache.get()));
}

void Pipeline::make_layouts(const Device& device, uint32_t bindings) {
  const DeviceFunctions& api = device.api();
  std::vector<VkDescriptorSetLayoutBinding> slots(bindings);
  for (uint32_t i = 0; i < bindings; ++i) {
    slots[i] = {i, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT};
  }
  const VkDescriptorSetLayoutCreateInfo set_info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                                 .bindingCount = bindings,
                                                 .pBindings = slots.data()};
  set_layout_ = {device, api.vkCreateDescriptorSetLayout, api.vkDestroyDescriptorSetLayout, set_info,
                 "making a descriptor layout"};
  VkDescriptorSetLayout set = set_layout_.get();
  const VkPushConstantRange constants{VK_SHADER_STAGE_COMPUTE_BIT, 0, kPushConstantBytes};
  const VkPipelineLayoutCreateInfo info{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                        .setLayoutCount = 1,
                                        .pSetLayouts = &set,
                                        .pushConstantRangeCount = 1,
                                        .pPushConstantRanges = &constants};
  layout_ = {device, api.vkCreatePipelineLayout, api.vkDestroyPipelineLayout, info,
             "making a pipeline layout"};
}

void Pipeline::make_pipeline(const Device& device, const Module& module, VkPipelineCache driver_cache) {
  const DeviceFunctions& api = device.api();
  const std::string doing = fmt::format("compiling shader '{}'", module.name);
  const VkShaderModuleCreateInfo module_info{.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                             .codeSize = module.spirv.size() * sizeof(uint32_t),
                                             .pCode = module.spirv.data()};
  const Handle<VkShaderModule> shader(device, api.vkCreateShaderModule, api.vkDestroyShaderModule,
                                      module_info, doing);
  shader.set_name(VK_OBJECT_TYPE_SHADER_MODULE, module.name);
  VkComputePipelineCreateInfo info{.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                   .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                             .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                             .module = shader.get(),
                                             .pName = "main"},
                                   .layout = layout_.get()};
  VkPipelineShaderStageRequiredSubgroupSizeCreateInfo subgroups{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
      .requiredSubgroupSize = module.subgroup_size};
  if (module.subgroup_size != 0)
    info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
  if (module.subgroup_size != 0 && device.adapter().can_require_subgroups) chain(info.stage, subgroups);
  if (module.runs_in_pieces) info.flags |= VK_PIPELINE_CREATE_DISPATCH_BASE_BIT;
  if (device.adapter().features.contains(Feature::statistics))
    info.flags |= VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR;
  const auto create = [&](VkDevice owner, const VkComputePipelineCreateInfo* one,
                          const VkAllocationCallbacks* allocator, VkPipeline* result) {
    return api.vkCreateComputePipelines(owner, driver_cache, 1, one, allocator, result);
  };
  pipeline_ = {device, create, api.vkDestroyPipeline, info, doing};
  pipeline_.set_name(VK_OBJECT_TYPE_PIPELINE, module.name);
}

}  // namespace vkfuse::vulkan
