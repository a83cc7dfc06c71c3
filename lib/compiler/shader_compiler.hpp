#pragma once

#include <mutex>

#include "base/device_info.hpp"
#include "base/os/disk_cache.hpp"
#include "plan/plan.hpp"

namespace vkfuse {

// Takes from a device the features that this process's shaderc cannot write code for.
void limit_to_shaderc(DeviceInfo& device);

// From GLSL to SPIR-V, each source once. Threads may share it.
class ShaderCompiler {
 public:
  // The cache must outlive it.
  explicit ShaderCompiler(const DiskCache& cache) : cache_(&cache) {}

  // On all cores.
  std::vector<Module> compile(const std::vector<Shader>& shaders, const Capabilities& device);

 private:
  std::vector<uint32_t> spirv_of(const Shader& shader, bool unrolled);

  const DiskCache* cache_;
  std::mutex mutex_;
  std::map<Digest, std::vector<uint32_t>> recent_;
  size_t recent_words_ = 0;
};

}  // namespace vkfuse
