#pragma once

#include "arguments.hpp"
#include "reports/devices.hpp"
#include "reports/warnings.hpp"

// Where a model's nodes run, and how the commands say so.

namespace vkfuse::app {

// Waits for the device. Says so if it is a software one that the user did not ask for.
void announce_device(const Arguments& arguments, const Target& target, Console& console);

// The plan of an optimized graph for `target`, or, with none, for the desktop profile.
struct Placement {
  std::string profile;
  Plan plan;
};
// With `inputs`, it is the plan that a run on them ends with.
Placement place(const Arguments& arguments, const Graph& optimized, const Target* target,
                const Tensors* inputs = nullptr);
void tell_of_promotions(const Arguments& arguments, const Names& promoted, Console& console);

// "38 dispatches (1 conversion), 0 CPU nodes, arena 3.2 MB, weights 7.0 MB"
std::string summarize(const Plan& plan);
// The same, added to a report. With a device, the weights are all that it holds, for any shape.
void add_plan_fields(Json::Fields& fields, const Plan& plan, const Gpu* gpu = nullptr);

}  // namespace vkfuse::app
