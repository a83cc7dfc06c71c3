#pragma once

#include "base/error.hpp"
#include "codegen/kernel.hpp"
#include "codegen/task.hpp"
#include "kernels/cost.hpp"

// What the planner asks of the kernels: whether they take a node, which variants exist, and a variant's code.
namespace vkfuse {

// Part of every kernel's key. Raise it when a variant's name comes to mean other code.
constexpr int kGeneratorVersion = 1;

class Program;

// One way to write a task's kernel.
struct Variant {
  std::string family;
  Ints sizes;
  std::string name;  // both, as tuning files and reports have them
};

// `form` shows the sizes.
template <typename... Sizes>
Variant variant_of(std::string family, fmt::format_string<Sizes&...> form, Sizes... sizes) {
  std::string name = family + ' ' + fmt::format(form, sizes...);
  return {std::move(family), {sizes...}, std::move(name)};
}

// The same with its work cut into parts for several workgroups.
inline Variant in_parts(Variant variant, int64_t parts) {
  variant.sizes.push_back(parts);
  if (parts > 1) variant.name += fmt::format(" parts{}", parts);
  return variant;
}

// All variants of a task give its results the same layouts.
struct Candidate : Variant {
  Demand demand;
  double cost = 0;  // predicted, in cycles
};

struct Offer : Candidate {
  std::function<void(Program&)> write;
};

// Why no kernel takes this primitive node, if so.
std::optional<std::string> refusal(const Node& node, const Graph& graph);

// The variants that are valid on the task's device, the likeliest first. They refer to `task`.
// There is always one, unless the task has several anchors.
std::vector<Offer> offers_for(const Task& task);

Kernel generate(const Task& task, const Offer& offer);

// Whether an op has a kernel, or a pass that may give it one.
bool may_run_on_gpu(std::string_view op);
// Where a primitive op runs, for `vkfuse ops`: "gpu", "cpu", or "gpu" and the forms that need the CPU.
std::string placement_of(std::string_view op);

}  // namespace vkfuse
