#pragma once

#include <filesystem>

#include "compiler/options.hpp"
#include "passes/pipeline.hpp"
#include "plan/plan.hpp"

// From options to what the passes and the planner take, and from a plan to an Executable.

namespace vkfuse {

Precision precision_of(const Options& options);
PassOptions pass_options(const Options& options);
// Empty for no cache.
std::filesystem::path cache_dir_of(const Options& options);
// What of `offered` a plan may use.
Capabilities limited(Capabilities offered, const Options& options);

// How to plan, and the tuning file that the choices came from, if any.
struct Planning {
  PlanOptions options;
  std::filesystem::path tuning_file;
  Choices tuned;  // those of the choices that are its
};
// `cached_tuning` serves unless the options name a file.
Planning planning_for(const Options& options, const std::filesystem::path& cached_tuning = {});

// Throws, naming them, if the plan has CPU nodes that the options forbid.
void check_placement(const Plan& plan, const Options& options);

// `modules` are the plan's shaders, compiled.
Executable assemble(const Graph& graph, const Plan& plan, std::vector<Module> modules);

}  // namespace vkfuse
