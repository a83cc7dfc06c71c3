#include "annotations.hpp"

#include <set>

#include "base/text.hpp"
#include "base/threads.hpp"
#include "compiler/tidy.hpp"

namespace vkfuse::app {
namespace {

// Finds the items that concern a node: by the values that it makes, or, if passes have renamed them all, by
// the user's nodes that it came from.
class NodeIndex {
 public:
  void add(const Node& node, size_t item) {
    for (const std::string& output : node.outputs) by_value_[output].insert(item);
    for (const std::string& source : node.sources()) by_source_[source].insert(item);
    by_value_.erase("");
  }
  void add_source(const std::string& source, size_t item) { by_source_[source].insert(item); }

  std::set<size_t> find(const Node& node) const {
    std::set<size_t> items;
    for (const Node& member : open_groups({node})) {
      if (!collect(by_value_, member.outputs, items)) collect(by_source_, member.sources(), items);
    }
    return items;
  }

 private:
  using Items = std::unordered_map<std::string, std::set<size_t>>;

  static bool collect(const Items& index, const Names& keys, std::set<size_t>& items) {
    bool any = false;
    for (const std::string& key : keys) {
      const auto found = index.find(key);
      if (found == index.end()) continue;
      items.insert(found->second.begin(), found->second.end());
      any = true;
    }
    return any;
  }

  Items by_value_;
  Items by_source_;
};

// Lines of text, each about one node.
struct Reasons {
  NodeIndex index;
  Names lines;

  void add_to(Names& found, const Node& node) const {
    for (const size_t line : index.find(node)) found.push_back(lines[line]);
  }
};

Reasons cpu_reasons(const Plan& plan) {
  Reasons reasons;
  for (const Stage& stage : plan.stages) {
    for (const CpuNode& cpu : stage.cpu_nodes) {
      reasons.index.add(cpu.node, reasons.lines.size());
      reasons.lines.push_back(cpu.reason);
    }
  }
  return reasons;
}

Reasons refusals(const std::vector<PassReport>& passes) {
  Reasons reasons;
  for (const PassReport& pass : passes) {
    for (const PassRefusal& refusal : pass.refusals) {
      reasons.index.add_source(refusal.source, reasons.lines.size());
      reasons.lines.push_back(refusal.text);
    }
  }
  return reasons;
}

}  // namespace

Annotations annotate(const Graph& shown, const Plan& plan, const std::vector<PassReport>& passes,
                     const std::vector<double>& step_ms) {
  const std::vector<const Step*> steps = plan.steps();
  NodeIndex step_index;
  std::set<std::string> read_on_device;
  for (size_t i = 0; i < steps.size(); ++i) {
    for (const Placed& input : steps[i]->inputs) read_on_device.insert(input.name);
    for (const Node& node : steps[i]->nodes) step_index.add(node, i);
  }
  const Reasons on_cpu = cpu_reasons(plan);
  const Reasons unfused = refusals(passes);

  Names glsl(plan.shaders.size());
  parallel_for(glsl.size(), [&](size_t i) { glsl[i] = tidy(plan.shaders[i].source); });
  Annotations annotations;
  for (const Node& node : shown.nodes) {
    Annotation& annotation = annotations[node.outputs.front()];
    Names kernels;
    Names sources;
    for (const size_t i : step_index.find(node)) {
      kernels.push_back(steps[i]->variant.name);
      sources.push_back(glsl[steps[i]->shader]);
      if (!step_ms.empty()) annotation.microseconds = annotation.microseconds.value_or(0) + 1000 * step_ms[i];
    }
    Names reasons;
    on_cpu.add_to(reasons, node);
    const bool unclaimed = kernels.empty() && reasons.empty();
    if (unclaimed && read_on_device.contains(node.outputs.front())) kernels.emplace_back("in place");
    if (!kernels.empty()) annotation.placement = "gpu";
    if (!reasons.empty()) annotation.placement = "cpu";
    unfused.add_to(reasons, node);
    annotation.reason = join(reasons, "\n");
    annotation.kernel = join(kernels, ", ");
    annotation.glsl = join(sources, "\n");
  }
  return annotations;
}

}  // namespace vkfuse::app
