#pragma once

#include <array>
#include <functional>
#include <map>

#include "codegen/kernel.hpp"
#include "executable/executable.hpp"
#include "graph/bounds.hpp"
#include "kernels/catalog.hpp"
#include "plan/precision.hpp"

namespace vkfuse {

// The variant to use for each kernel, by the kernel's key. A missing key, or a variant that the kernel does
// not offer, leaves the choice to the heuristic. For a kernel that would merge several anchors, kApart
// declines the merge and anything else takes it.
using Choices = std::map<std::string, std::string>;
constexpr const char* kApart = "apart";
constexpr const char* kMerged = "merged";

// What becomes of a merge for which there is no choice.
// `plausible` takes those that are not predicted to lose by much, for the tuner to measure.
enum class Merging { predicted, never, plausible, always };

struct PlanOptions {
  Precision precision = Precision::fp32;
  bool fuse = true;  // false gives every operator a kernel of its own
  Choices choices;
  Merging merging = Merging::predicted;
  // What the device holds already. Among near-equal variants, one that shares it is preferred.
  WeightIds resident;
  Promotions promoted;
  int64_t least_halves = kLeastHalves;
};

// A value of the graph in device memory.
struct Placed {
  std::string name;
  Layout layout;
  Region region;
};

struct Shader {
  std::string name;  // such as "depthwise+hardswish"; safe in a file name, but not unique
  std::string source;
  uint32_t bindings = 0;       // storage buffers 0 to bindings - 1 of set 0
  uint32_t subgroup_size = 0;  // if not 0, the pipeline requires this size and full subgroups
  bool matrix = false;         // uses cooperative matrices
  bool runs_in_pieces = false;
};

// A chance to merge a kernel with the one before it.
struct Merge {
  std::string key;
  bool taken = false;
};

// One kernel, covering one or more groups of the graph.
struct Step : Dispatch {
  bool conversion = false;  // only changes the layout or type of an input or output
  size_t turn = 0;          // its place in the graph's order, from which the schedule may have moved it

  std::vector<Node> nodes;  // its meaning: no groups, in order, from `inputs` and constants to `outputs`
  std::vector<Placed> inputs;
  std::vector<Placed> outputs;

  std::string key;  // equal for steps that would share a choice
  Candidate variant;
  std::vector<Candidate> candidates;  // every valid variant, the likeliest first
  std::vector<Merge> merges;
  double flops = 0;
  double bytes = 0;  // each operand once
};

struct CpuNode {
  Node node;
  std::string reason;  // why no kernel takes it
};

// Host work, then device work. Either may be absent. Device memory keeps its content from stage to stage.
struct Stage {
  std::vector<CpuNode> cpu_nodes;
  std::vector<Placed> uploads;  // inputs of the graph and results of CPU nodes, written before the steps
  std::vector<Step> steps;
  std::vector<Placed> downloads;  // outputs of the graph, inputs of later CPU nodes, and indices
  std::vector<Alarm> alarms;
  std::vector<IndexCheck> checks;  // made last, in the order of their readers
};

// An Executable in the making, and then the notes beside it.
// An output of the graph is an input, a constant, an empty tensor, a CPU node's result or a download.
struct Plan {
  Precision precision = Precision::fp32;
  std::vector<BufferPlan> buffers;
  std::map<size_t, Weight> weights;  // by buffer
  std::vector<Shader> shaders;
  std::vector<Stage> stages;
  uint64_t live_bytes = 0;  // the largest sum of arena tensors alive at once: the floor of the arena's size

  uint64_t bytes_of(BufferRole role) const;
  size_t cpu_node_count() const;
  size_t dispatch_count() const;
  std::vector<const Step*> steps() const;
};

// Plans an optimized graph, which must outlive it, any number of times. It reads the weights only once.
// Threads may share it.
class Planner {
 public:
  explicit Planner(const Graph& graph);

  const Graph& graph() const { return *graph_; }
  // A pure function of the graph and a description of a device.
  Plan plan(const Capabilities& capabilities, const PlanOptions& options = {}) const;

 private:
  const Graph* graph_;
  ValueBounds bounds_;
  ValueFacts facts_;
};

inline Plan make_plan(const Graph& graph, const Capabilities& capabilities, const PlanOptions& options = {}) {
  return Planner(graph).plan(capabilities, options);
}

// The labels of the user's nodes that these promotions move to fp32.
Names widened_nodes(const Graph& graph, const Promotions& promoted);

// The plan that runs every node through the reference interpreter.
Plan cpu_plan(const Graph& graph);

// The labels of the user's nodes that a step covers, each once.
Names sources_of(const Step& step);
// "node 'a' (cast): reason", one for each node that runs on the CPU.
Names describe_cpu_nodes(const Plan& plan);

}  // namespace vkfuse
