#include "runtime/target.hpp"

#include <cstdlib>

#include "vulkan/instance.hpp"

namespace vkfuse {

Capabilities TargetOptions::limit(Capabilities offered) const {
  if (!matrix) offered.matrix.reset();
  return minimal ? Capabilities{} : offered;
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
  if (!options_.is_cpu()) vulkan::add_bundled_drivers();
  opened_ = std::async(std::launch::async, [wanted = options_] {
    Opened opened;
    if (!wanted.is_cpu()) opened.gpu = std::make_unique<Gpu>(wanted.device, wanted.cache_dir);
    opened.interval.stop();
    return opened;
  });
}

Capabilities Target::capabilities() const {
  return options_.limit(gpu() ? gpu()->capabilities() : Capabilities{});
}

}  // namespace vkfuse
