#include "session/work.hpp"

namespace vkfuse {

Plan Work::plan() const {
  Plan whole;
  for (const Part& part : parts) {
    const Plan& plan = part.model->plan();
    for (Stage stage : plan.stages) {
      for (Step& step : stage.steps) step.shader += whole.shaders.size();
      whole.stages.push_back(std::move(stage));
    }
    whole.precision = plan.precision;
    whole.buffers.insert(whole.buffers.end(), plan.buffers.begin(), plan.buffers.end());
    whole.shaders.insert(whole.shaders.end(), plan.shaders.begin(), plan.shaders.end());
    whole.live_bytes += plan.live_bytes;
  }
  whole.stages.push_back({.cpu_nodes = host_nodes});
  return whole;
}

std::filesystem::path Work::tuning_file() const {
  for (const Part& part : parts) {
    if (!part.model->tuning_file().empty()) return part.model->tuning_file();
  }
  return {};
}

}  // namespace vkfuse
