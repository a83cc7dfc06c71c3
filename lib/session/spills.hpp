#pragma once

#include <optional>

#include "session/loaded_plan.hpp"

namespace vkfuse {

// The model of a machine only guesses at a kernel's registers, and the driver knows. A variant that spills
// gives way to the likeliest one that needs fewer, until none spills. Where all do, the one that spills least
// stays.
//
// `first` was planned with `options`, whose own choices stand. Returns the choices to add, which are none if
// nothing spills.
Choices fallbacks_for(const LoadedPlan& first, const Target& target, const PlanOptions& options);

}  // namespace vkfuse
