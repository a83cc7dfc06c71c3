#pragma once

#include <future>

#include "runtime/gpu.hpp"
#include "runtime/timing.hpp"

namespace vkfuse {

struct TargetOptions {
  DeviceOptions device;             // the selector "cpu" is the reference interpreter
  std::filesystem::path cache_dir;  // empty for no cache
  bool minimal = false;             // plan as for the weakest device
  bool matrix = true;               // allow cooperative matrices

  bool is_cpu() const { return device.selector == "cpu"; }
  // What of `offered` a plan may use.
  Capabilities limit(Capabilities offered) const;
};

// $XDG_CACHE_HOME/vkfuse, or ~/.cache/vkfuse; empty if there is no home.
std::filesystem::path default_cache_dir();

// Where a model runs. Opening Vulkan is slow, so it goes on in the background until the device is first
// needed.
class Target {
 public:
  explicit Target(TargetOptions options);

  const TargetOptions& options() const { return options_; }
  bool is_opening() const;
  // The rest wait, and throw if the device could not be opened. These two wait only until it is chosen,
  // unless its fragments have yet to be probed.
  const std::optional<DeviceInfo>& info() const { return chosen_.get(); }  // empty for the CPU
  Capabilities capabilities() const;
  Gpu* gpu() const { return opened_.get().gpu.get(); }  // null for the CPU
  const Interval& opening() const { return opened_.get().interval; }

 private:
  struct Opened {
    std::unique_ptr<Gpu> gpu;
    Interval interval;
  };

  static Opened open(TargetOptions options, std::promise<std::optional<DeviceInfo>> chosen);

  TargetOptions options_;
  std::shared_future<std::optional<DeviceInfo>> chosen_;
  std::shared_future<Opened> opened_;
};

}  // namespace vkfuse
