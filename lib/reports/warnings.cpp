#include "reports/warnings.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

namespace vkfuse {

std::string cpu_nodes_warning(const Plan& plan) {
  constexpr size_t kShown = 5;
  Names lines = describe_cpu_nodes(plan);
  const size_t count = lines.size();
  if (count == 0) return "";
  if (count > kShown) {
    lines.resize(kShown);
    lines.emplace_back("and more, which `vkfuse optimize --explain` lists");
  }
  return fmt::format("{} on the CPU:\n  {}", count_of(count, "node"), join(lines, "\n  "));
}

std::string pin_note(const std::string& pin) {
  return "each new size compiles again, as this is pinned: " + pin;
}

Names warnings_of(const Work& work, const Target& target, const Options& options) {
  Names warnings;
  Plan on_cpu;
  for (const Work::Part& part : work.parts) {
    for (const Stage& stage : part.model->plan().stages)
      on_cpu.stages.push_back({.cpu_nodes = stage.cpu_nodes});
    if (const Names& stale = part.model->stale_tuning(); !stale.empty()) {
      warnings.push_back(fmt::format(
          "{}: its choice no longer applies to {}, which `vkfuse tune` would measure again: {}",
          part.model->tuning_file().string(), count_of(stale.size(), "kernel"), abridge(stale, 2)));
    }
  }
  if (target.gpu() && on_cpu.cpu_node_count() > 0) warnings.push_back(cpu_nodes_warning(on_cpu));
  if (const std::string tuning = options.text("tuning");
      !tuning.empty() && tuning != "none" && work.tuning_file().empty())
    warnings.push_back(tuning + " is not used: it was made for another model, shape, precision or release");
  return warnings;
}

}  // namespace vkfuse
