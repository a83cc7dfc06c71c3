#pragma once

#include "vulkan/device.hpp"
#include "vulkan/disk_cache.hpp"

namespace vkfuse::vulkan {

constexpr uint32_t kPushConstantBytes = 128;  // what every device has

struct PipelineSource {
  std::string name;
  std::string glsl;
  uint32_t bindings = 0;       // storage buffers 0 to bindings - 1 of set 0
  uint32_t subgroup_size = 0;  // if not 0, the pipeline requires this size and full subgroups
  bool matrix = false;

  // Equal for sources that give the same pipeline.
  std::string key() const;
};

// A compute shader, ready to dispatch. Threads may make several at once.
class Pipeline {
 public:
  Pipeline(const Device& device, const PipelineSource& source, const DiskCache& cache);

  VkPipeline get() const { return pipeline_.get(); }
  VkPipelineLayout layout() const { return layout_.get(); }
  VkDescriptorSetLayout set_layout() const { return set_layout_.get(); }

 private:
  void make_layouts(const Device& device, uint32_t bindings);
  void make_pipeline(const Device& device, const PipelineSource& source, const std::vector<uint32_t>& spirv,
                     VkPipelineCache driver_cache);

  Handle<VkDescriptorSetLayout> set_layout_;
  Handle<VkPipelineLayout> layout_;
  Handle<VkPipeline> pipeline_;
};

}  // namespace vkfuse::vulkan
