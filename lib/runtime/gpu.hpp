#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>

#include "base/os/disk_cache.hpp"
#include "runtime/weight_store.hpp"
#include "vulkan/pipeline.hpp"

namespace vkfuse {

using Pipelines = std::vector<std::shared_ptr<const vulkan::Pipeline>>;

std::vector<vulkan::Statistics> statistics_of(const Pipelines& pipelines);

// An open device, with the pipelines and the weights that its runners share. It outlives them, and threads
// may share it.
class Gpu {
 public:
  // The cache must outlive it.
  Gpu(const DeviceOptions& options, const DiskCache& cache)
      : device_(options), cache_(&cache), weights_(device_) {}

  const DeviceInfo& info() const { return device_.info(); }
  vulkan::Device& device() { return device_; }
  WeightStore& weights() { return weights_; }
  const WeightStore& weights() const { return weights_; }

  // Builds, in parallel, those that are new.
  Pipelines pipelines(const std::vector<Module>& modules);
  // Frees those that no runner uses.
  void drop_idle_pipelines();

 private:
  vulkan::Device device_;
  const DiskCache* cache_;
  WeightStore weights_;
  std::mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<const vulkan::Pipeline>> pipelines_;
};

}  // namespace vkfuse
