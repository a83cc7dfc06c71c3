#pragma once

#include <filesystem>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "plan/plan.hpp"
#include "vulkan/device_info.hpp"

namespace vkfuse {

namespace vulkan {
class Device;
class Pipeline;
}  // namespace vulkan

// An open device, and every pipeline compiled for it so far. It outlives its sessions, and threads may share
// it.
class Gpu {
 public:
  // With an empty `cache_dir`, nothing is kept on disk.
  explicit Gpu(const DeviceOptions& options = {}, std::filesystem::path cache_dir = {});
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;
  ~Gpu();

  const DeviceInfo& info() const;
  // Those of `info`, and what only an open device can tell.
  const Capabilities& capabilities() const { return capabilities_; }
  // Whether this process is a child of the one that opened it.
  bool is_inherited() const;
  vulkan::Device& device() { return *device_; }

  // Compiles, in parallel, those that are new.
  void precompile(const std::vector<Shader>& shaders);
  // Compiles it if it is new.
  std::shared_ptr<const vulkan::Pipeline> pipeline(const Shader& shader);
  // Frees those that no session uses.
  void drop_idle_pipelines();

 private:
  std::unique_ptr<vulkan::Device> device_;
  std::filesystem::path cache_dir_;
  Capabilities capabilities_;
  std::mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<const vulkan::Pipeline>> pipelines_;
};

}  // namespace vkfuse
