#pragma once

#include <future>

#include "base/threads.hpp"
#include "base/timing.hpp"
#include "compiler/compile.hpp"
#include "compiler/shader_compiler.hpp"
#include "runtime/gpu.hpp"

namespace vkfuse {

// The usable devices, the best first, with only the features that this build can use.
std::vector<DeviceInfo> usable_devices(const Options& options = {});

// `compile` builds pipelines, and submits nothing to the device.
enum class Duty { run, compile };

// Where models run: a device with its compiler and their cache, or the reference interpreter. Sessions and
// threads may share it. Opening Vulkan is slow, so it goes on in the background until the device is first
// needed.
class Target {
 public:
  // It reads the options of the device and of the cache.
  explicit Target(Options options = {}, Duty duty = Duty::run);

  bool runs() const { return duty_ == Duty::run; }

  bool is_cpu() const { return options_.text("device") == "cpu"; }
  bool is_opening() const { return !is_ready(opened_); }
  // Whether the device could not be opened, or has since hung or been lost.
  bool has_failed() const;
  // Until the device is chosen: the one that the last process had, with its capabilities as limited.
  std::optional<DeviceInfo> expected() const;
  // With the cached tuning of that device, unless `options` name another.
  Planning planning(const Options& options, const std::optional<DeviceInfo>& device) const;

  // The rest wait, and throw if the device could not be opened. These wait only until it is chosen, unless
  // its fragments have yet to be probed.
  const std::optional<DeviceInfo>& info() const { return chosen_.get(); }  // empty for the CPU
  Capabilities capabilities() const;
  Planning planning(const Options& options) const { return planning(options, info()); }
  std::vector<Module> compile(const std::vector<Shader>& shaders) const;

  Gpu* gpu() const { return opened_.get().gpu.get(); }  // null for the CPU
  const Interval& opening() const { return opened_.get().interval; }
  // In a child of fork, it and its sessions are left as they are, since their threads cannot be joined there.
  bool is_inherited() const { return gpu() != nullptr && gpu()->device().is_inherited(); }
  // Keeps these choices, which spare kernels a spill, for all later plans on this device.
  void remember_fallbacks(Choices choices) const;

  // Brings the cache back within its bound.
  void trim_cache() const { cache_.trim(); }

 private:
  struct Opened {
    std::unique_ptr<Gpu> gpu;
    Capabilities capabilities;
    Interval interval;
  };

  void open();
  std::string fallbacks_key(const DeviceInfo& device) const;
  Choices fallbacks(const DeviceInfo& device) const;

  Options options_;
  Duty duty_;
  DiskCache cache_;
  mutable ShaderCompiler compiler_;
  std::promise<std::optional<DeviceInfo>> choosing_;
  std::shared_future<std::optional<DeviceInfo>> chosen_;
  std::promise<Opened> opening_;
  std::shared_future<Opened> opened_;
  std::future<void> opener_;
};

}  // namespace vkfuse
