#pragma once

#include "base/os/disk_cache.hpp"
#include "base/spirv.hpp"
#include "vulkan/device.hpp"
#include "vulkan/statistics.hpp"

namespace vkfuse::vulkan {

constexpr uint32_t kPushConstantBytes = 128;  // what every device has

// Equal for modules that give the same pipeline.
std::string pipeline_key(const Module& module);

// A compute shader, ready to dispatch. Threads may make several at once.
class Pipeline {
 public:
  Pipeline(const Device& device, const Module& module, const DiskCache& cache);

  VkPipeline get() const { return pipeline_.get(); }
  const Statistics& statistics() const { return statistics_; }
  VkPipelineLayout layout() const { return layout_.get(); }
  VkDescriptorSetLayout set_layout() const { return set_layout_.get(); }

 private:
  void make_layouts(const Device& device, uint32_t bindings);
  void make_pipeline(const Device& device, const Module& module, VkPipelineCache driver_cache);

  Handle<VkDescriptorSetLayout> set_layout_;
  Handle<VkPipelineLayout> layout_;
  Handle<VkPipeline> pipeline_;
  Statistics statistics_;
};

}  // namespace vkfuse::vulkan
