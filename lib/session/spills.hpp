#pragma once

#include <functional>

#include "plan/plan.hpp"
#include "vulkan/statistics.hpp"

namespace vkfuse {

// The model of a machine only guesses at a kernel's registers, and the driver knows. A variant that spills
// gives way to the likeliest one that needs fewer, until none spills. Where all do, the one that spills least
// stays.
//
// `first` was planned with `options`, whose own choices stand. `statistics` builds a plan's pipelines.
// Returns the choices to add, which are none if nothing spills.
Choices fallbacks_for(const Graph& graph, const Capabilities& capabilities, const PlanOptions& options,
                      const Plan& first,
                      const std::function<std::vector<vulkan::Statistics>(const Plan&)>& statistics);

}  // namespace vkfuse
