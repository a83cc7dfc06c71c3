#include "session/shared_target.hpp"

#include <unistd.h>

namespace vkfuse {

std::shared_ptr<const Target> shared_target(const Options& options) {
  struct Open {
    Options options;
    pid_t process;
    std::weak_ptr<const Target> target;
  };
  static std::mutex mutex;
  static std::vector<Open> open;
  const Options wanted = options.of_device();
  const std::lock_guard lock(mutex);
  std::erase_if(open, [](const Open& known) { return known.target.expired() || known.process != getpid(); });
  for (const Open& known : open) {
    std::shared_ptr<const Target> target = known.options == wanted ? known.target.lock() : nullptr;
    if (target && !target->has_failed()) return target;
  }
  auto target = std::make_shared<const Target>(wanted);
  open.push_back({wanted, getpid(), target});
  return target;
}

}  // namespace vkfuse
