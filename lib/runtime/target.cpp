#include "runtime/target.hpp"

#include <cstdlib>

#include "runtime/fragment_probe.hpp"

namespace vkfuse {

Capabilities TargetOptions::limit(Capabilities offered) const {
  if (!matrix) offered.matrix.reset();
  return minimal ? Capabilities{.max_accesses = offered.max_accesses} : offered;
}

std::filesystem::path default_cache_dir() {
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name);
    return std::filesystem::path(value ? value : "");
  };
  if (const auto cache = variable("XDG_CACHE_HOME"); cache.is_absolute()) return cache / "vkfuse";
  const std::filesystem::path home = variable("HOME");
  return home.empty() ? home : home / ".cache" / "vkfuse";
}

Target::Target(TargetOptions options) : options_(std::move(options)) {
  std::promise<std::optional<DeviceInfo>> chosen;
  chosen_ = chosen.get_future();
  opened_ = std::async(std::launch::async, open, options_, std::move(chosen));
}

Target::Opened Target::open(TargetOptions options, std::promise<std::optional<DeviceInfo>> chosen) {
  Opened opened;
  bool told = false;
  options.device.matrix = options.matrix && !options.minimal;
  options.device.on_chosen = [&](const DeviceInfo& info) {
    chosen.set_value(info);
    told = true;
  };
  try {
    if (!options.is_cpu()) opened.gpu = std::make_unique<Gpu>(options.device, options.cache_dir);
  } catch (...) {
    if (!told) chosen.set_exception(std::current_exception());
    throw;
  }
  if (!told) chosen.set_value(std::nullopt);
  opened.interval.stop();
  return opened;
}

bool Target::is_opening() const {
  return opened_.wait_for(Clock::duration::zero()) != std::future_status::ready;
}

Capabilities Target::capabilities() const {
  const std::optional<DeviceInfo>& chosen = info();
  if (!chosen) return {};
  const std::optional<Capabilities> recalled = recalled_capabilities(*chosen, options_.cache_dir);
  return options_.limit(recalled ? *recalled : gpu()->capabilities());
}

}  // namespace vkfuse
