#pragma once

#include <filesystem>

#include "base/device_info.hpp"
#include "plan/plan.hpp"

namespace vkfuse {

// Choices measured on one device with one driver. docs/tuning.md has the format.
struct TuningFile {
  std::string device;
  std::string driver;
  Choices choices;
};

// Errors begin with the path.
TuningFile read_tuning(const std::filesystem::path& path);

// The keys of the choices that the plan cannot follow: a kernel lacks the variant, or has the ops and shapes
// that the key shows but not its hash.
Names stale_choices(const Plan& plan, const Choices& choices);

// The device's file in the cache, which all models share.
std::filesystem::path cached_tuning_path(const std::filesystem::path& cache_dir, const DeviceInfo& device);
// Empty if the file is missing or damaged: a cache must never stop a run.
Choices read_cached_tuning(const std::filesystem::path& path);

// Adds the choices to those that the file already holds for this device. It refuses to replace a file of
// another kind or device, unless `is_cache`.
void add_to_tuning(const std::filesystem::path& path, const DeviceInfo& device, Choices choices,
                   bool is_cache);

}  // namespace vkfuse
