#include "runtime/gpu.hpp"

#include <algorithm>
#include <unordered_set>

#include "base/parallel.hpp"
#include "runtime/fragment_probe.hpp"
#include "vulkan/glsl.hpp"
#include "vulkan/pipeline.hpp"

namespace vkfuse {
namespace {

// A software device emulates matrices with so much code that it takes minutes to compile an unrolled tile.
vulkan::PipelineSource source_of(const Shader& shader, const Capabilities& capabilities) {
  const bool emulated = shader.matrix && capabilities.software;
  return {shader.name, emulated ? vulkan::without_unrolling(shader.source) : shader.source, shader.bindings,
          shader.subgroup_size, shader.matrix};
}

}  // namespace

Gpu::Gpu(const DeviceOptions& options, std::filesystem::path cache_dir)
    : device_(std::make_unique<vulkan::Device>(options)),
      cache_dir_(std::move(cache_dir)),
      capabilities_(probed_capabilities(*device_, cache_dir_)) {}

Gpu::~Gpu() = default;

const DeviceInfo& Gpu::info() const { return device_->info(); }

bool Gpu::is_inherited() const { return device_->is_inherited(); }

void Gpu::precompile(const std::vector<Shader>& shaders) {
  std::unordered_set<std::string> seen;
  std::vector<const Shader*> fresh;
  {
    const std::lock_guard lock(mutex_);
    for (const Shader& shader : shaders) {
      const std::string key = source_of(shader, capabilities()).key();
      if (!pipelines_.contains(key) && seen.insert(key).second) fresh.push_back(&shader);
    }
  }
  // The slowest first, so that no thread starts one while the others finish.
  std::sort(fresh.begin(), fresh.end(),
            [](const Shader* a, const Shader* b) { return a->source.size() > b->source.size(); });
  parallel_for(fresh.size(), [&](size_t i) { pipeline(*fresh[i]); });
}

void Gpu::drop_idle_pipelines() {
  const std::lock_guard lock(mutex_);
  std::erase_if(pipelines_, [](const auto& entry) { return entry.second.use_count() == 1; });
}

std::shared_ptr<const vulkan::Pipeline> Gpu::pipeline(const Shader& shader) {
  const vulkan::PipelineSource source = source_of(shader, capabilities());
  const std::string key = source.key();
  {
    const std::lock_guard lock(mutex_);
    if (const auto found = pipelines_.find(key); found != pipelines_.end()) return found->second;
  }
  auto made = std::make_shared<vulkan::Pipeline>(*device_, source, vulkan::shader_cache_in(cache_dir_));
  device_->check_validation();
  const std::lock_guard lock(mutex_);
  return pipelines_.try_emplace(key, std::move(made)).first->second;
}

}  // namespace vkfuse
