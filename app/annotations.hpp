#pragma once

#include "formats/views.hpp"
#include "passes/pipeline.hpp"
#include "plan/plan.hpp"

namespace vkfuse::app {

// What became of each node of `shown`, which may be the graph at any point on its way to `plan`. `step_ms` is
// empty, or has the time of each step.
Annotations annotate(const Graph& shown, const Plan& plan, const std::vector<PassReport>& passes,
                     const std::vector<double>& step_ms);

}  // namespace vkfuse::app
