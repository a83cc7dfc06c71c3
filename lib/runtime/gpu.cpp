#include "runtime/gpu.hpp"

#include <algorithm>

#include "base/threads.hpp"

namespace vkfuse {

std::vector<vulkan::Statistics> statistics_of(const Pipelines& pipelines) {
  std::vector<vulkan::Statistics> all;
  for (const auto& pipeline : pipelines) all.push_back(pipeline->statistics());
  return all;
}

Pipelines Gpu::pipelines(const std::vector<Module>& modules) {
  Names keys;
  decltype(pipelines_) wanted;
  std::vector<size_t> fresh;
  {
    const std::scoped_lock lock(mutex_);
    for (const Module& module : modules) {
      const std::string& key = keys.emplace_back(vulkan::pipeline_key(module));
      const auto known = pipelines_.find(key);
      const bool is_new = known == pipelines_.end();
      if (wanted.emplace(key, is_new ? nullptr : known->second).second && is_new)
        fresh.push_back(keys.size() - 1);
    }
  }
  // The slowest first, so that no thread starts one while the others finish.
  std::ranges::sort(fresh, std::greater(), [&](size_t i) { return modules[i].spirv.size(); });
  parallel_for(fresh.size(), [&](size_t i) {
    wanted.at(keys[fresh[i]]) = std::make_shared<vulkan::Pipeline>(device_, modules[fresh[i]], *cache_);
    device_.check_validation();
  });
  Pipelines found;
  for (const std::string& key : keys) found.push_back(wanted.at(key));
  const std::scoped_lock lock(mutex_);
  pipelines_.merge(wanted);
  return found;
}

void Gpu::drop_idle_pipelines() {
  const std::scoped_lock lock(mutex_);
  std::erase_if(pipelines_, [](const auto& entry) { return entry.second.use_count() == 1; });
}

}  // namespace vkfuse
