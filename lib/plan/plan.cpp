#include "plan/plan.hpp"

#include "plan/memory.hpp"
#include "plan/underflow.hpp"

namespace vkfuse {

uint64_t Plan::bytes_of(BufferRole role) const {
  uint64_t bytes = 0;
  for (const BufferPlan& buffer : buffers) bytes += buffer.role == role ? buffer.bytes : 0;
  return bytes;
}

size_t Plan::cpu_node_count() const {
  size_t count = 0;
  for (const Stage& stage : stages) count += stage.cpu_nodes.size();
  return count;
}

std::vector<const Step*> Plan::steps() const {
  std::vector<const Step*> all;
  for (const Stage& stage : stages) {
    for (const Step& step : stage.steps) all.push_back(&step);
  }
  return all;
}

// A step's needs are known only once its layouts are. One that the device cannot hold comes apart
// or sends its nodes to the CPU, which changes its neighbours, so planning starts again.
Plan make_plan(const Graph& graph, const Capabilities& capabilities, const PlanOptions& options) {
  const PrecisionPlan precision(graph, options.precision);
  const ValueBounds bounds(graph);
  const std::unordered_set<std::string> gradual = gradual_values(graph, bounds);
  PlanOptions granted = options;
  Evictions evictions;
  while (true) {
    const Partition placed = partition(graph, bounds, options.fuse, evictions);
    Plan plan{options.precision};
    plan.stages.resize(placed.units.empty() ? 0 : placed.units.back().stage + 1);
    for (const Unit& unit : placed.units) {
      if (!unit.on_gpu()) plan.stages[unit.stage].cpu_nodes.push_back({unit.nodes[0], unit.cpu_reason});
      if (unit.check) plan.stages[unit.stage].checks.push_back(*unit.check);
    }
    Misfits misfits = place_steps(draft_steps(graph, placed, precision, gradual, capabilities, granted),
                                  capabilities, plan);
    if (misfits.empty()) return plan;
    evictions.merge(misfits.evictions);
    for (const std::string& key : misfits.merges) granted.choices[key] = kApart;
  }
}

std::string placement_of(std::string_view op) {
  if (op == "cum_sum" || op == "grid_sample" || op == "scatter_nd")
    return "gpu for the forms that a pass rewrites; else cpu";
  if (!has_kernel(op)) return "cpu";
  if (op == "max_pool") return "gpu; cpu for integers and for indices";
  return takes_integers(op) ? "gpu" : "gpu; cpu for integers";
}

}  // namespace vkfuse
