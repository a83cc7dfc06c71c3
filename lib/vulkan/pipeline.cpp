#include "vulkan/pipeline.hpp"

#include <cstring>

#include "base/error.hpp"
#include "vulkan/glsl.hpp"

namespace vkfuse::vulkan {
namespace {

std::vector<uint32_t> spirv_of(const PipelineSource& source, const DiskCache& cache) {
  const std::string key = "spirv\n" + source.key();
  if (const std::optional<std::string> bytes = cache.find(key)) {
    std::vector<uint32_t> words(bytes->size() / sizeof(uint32_t));
    std::memcpy(words.data(), bytes->data(), words.size() * sizeof(uint32_t));
    return words;
  }
  std::vector<uint32_t> words = compile_glsl(source.name, source.glsl, source.matrix);
  cache.store(key, {reinterpret_cast<const char*>(words.data()), words.size() * sizeof(uint32_t)});
  return words;
}

std::string content_of(const Device& device, VkPipelineCache cache) {
  size_t size = 0;
  if (device.api().vkGetPipelineCacheData(device.get(), cache, &size, nullptr) != VK_SUCCESS) return {};
  std::string bytes(size, '\0');
  if (device.api().vkGetPipelineCacheData(device.get(), cache, &size, bytes.data()) != VK_SUCCESS) return {};
  bytes.resize(size);
  return bytes;
}

}  // namespace

std::string PipelineSource::key() const {
  return fmt::format("{} {} {}\n{}", bindings, subgroup_size, matrix, glsl);
}

// Each pipeline has a driver cache of its own, so a model reads only what it uses, and neither threads nor
// processes have anything to merge.
Pipeline::Pipeline(const Device& device, const PipelineSource& source, const DiskCache& cache) {
  make_layouts(device, source.bindings);
  const std::vector<uint32_t> spirv = spirv_of(source, cache);
  const std::string key = fmt::format("pipeline {}\n{}", device.info().id, source.key());
  const std::string saved = cache.find(key).value_or("");
  const VkPipelineCacheCreateInfo info{.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                       .initialDataSize = saved.size(),
                                       .pInitialData = saved.empty() ? nullptr : saved.data()};
  const Handle<VkPipelineCache> driver_cache(device, device.api().vkCreatePipelineCache,
                                             device.api().vkDestroyPipelineCache, info, "making a cache");
  make_pipeline(device, source, spirv, driver_cache.get());
  if (saved.empty() && cache.enabled()) cache.store(key, content_of(device, driver_cache.get()));
}

void Pipeline::make_layouts(const Device& device, uint32_t bindings) {
  const VolkDeviceTable& api = device.api();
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

void Pipeline::make_pipeline(const Device& device, const PipelineSource& source,
                             const std::vector<uint32_t>& spirv, VkPipelineCache driver_cache) {
  const VolkDeviceTable& api = device.api();
  const std::string doing = fmt::format("compiling shader '{}'", source.name);
  const VkShaderModuleCreateInfo module_info{.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                             .codeSize = spirv.size() * sizeof(uint32_t),
                                             .pCode = spirv.data()};
  const Handle<VkShaderModule> shader(device, api.vkCreateShaderModule, api.vkDestroyShaderModule,
                                      module_info, doing);
  shader.set_name(VK_OBJECT_TYPE_SHADER_MODULE, source.name);
  VkComputePipelineCreateInfo info{.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                   .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                             .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                             .module = shader.get(),
                                             .pName = "main"},
                                   .layout = layout_.get()};
  VkPipelineShaderStageRequiredSubgroupSizeCreateInfo subgroups{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
      .requiredSubgroupSize = source.subgroup_size};
  if (source.subgroup_size != 0) {
    info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
    chain(info.stage, subgroups);
  }
  const auto create = [&](VkDevice owner, const VkComputePipelineCreateInfo* one,
                          const VkAllocationCallbacks* allocator, VkPipeline* result) {
    return api.vkCreateComputePipelines(owner, driver_cache, 1, one, allocator, result);
  };
  pipeline_ = {device, create, api.vkDestroyPipeline, info, doing};
  pipeline_.set_name(VK_OBJECT_TYPE_PIPELINE, source.name);
}

}  // namespace vkfuse::vulkan
