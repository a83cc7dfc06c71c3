#pragma once

#include <array>
#include <functional>
#include <map>

#include "base/capabilities.hpp"
#include "graph/graph.hpp"
#include "kernels/layout.hpp"
#include "plan/index_checks.hpp"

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
};

enum class BufferRole {
  arena,     // values between kernels; only the device touches it
  weights,   // written once
  upload,    // written by the host in every run
  download,  // read by the host in every run; kernels may read it too
};

struct BufferPlan {
  BufferRole role = BufferRole::arena;
  uint64_t bytes = 0;
};

struct Region {
  size_t buffer = 0;  // in Plan::buffers
  uint64_t offset = 0;
  uint64_t bytes = 0;
};

// A value of the graph in device memory.
struct Placed {
  std::string name;
  Layout layout;
  Region region;
};

struct Weight {
  Region region;
  std::function<void(std::span<std::byte>)> fill;  // writes the region; any thread may call it
};

struct Shader {
  std::string name;  // such as "depthwise+hardswish"; safe in a file name, but not unique
  std::string source;
  uint32_t bindings = 0;       // storage buffers 0 to bindings - 1 of set 0
  uint32_t subgroup_size = 0;  // if not 0, the pipeline requires this size and full subgroups
  bool matrix = false;         // uses cooperative matrices
};

// A chance to merge a kernel with the one before it.
struct Merge {
  std::string key;
  bool taken = false;
};

// One dispatch, covering one or more groups of the graph.
struct Step {
  size_t shader = 0;  // in Plan::shaders
  std::array<uint32_t, 3> groups{1, 1, 1};
  std::vector<Region> bindings;
  std::vector<uint32_t> push_constants;  // at most 32
  bool barrier = true;                   // must wait for the steps before it
  bool conversion = false;               // only changes the layout or type of an input or output

  std::vector<Node> nodes;  // its meaning: no groups, in order, from `inputs` and constants to `outputs`
  std::vector<Placed> inputs;
  std::vector<Placed> outputs;

  std::string key;  // equal for steps that would share a choice
  std::string variant;
  Names candidates;  // every valid variant, the likeliest first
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
  std::vector<Placed> downloads;   // outputs of the graph, inputs of later CPU nodes, and indices
  std::vector<IndexCheck> checks;  // made last, in the order of their readers
};

// An output of the graph is an input, a constant, an empty tensor, a CPU node's result or a download.
struct Plan {
  Precision precision = Precision::fp32;
  std::vector<BufferPlan> buffers;
  std::vector<Weight> weights;
  std::vector<Shader> shaders;
  std::vector<Stage> stages;
  uint64_t live_bytes = 0;  // the largest sum of arena tensors alive at once: the floor of the arena's size

  uint64_t bytes_of(BufferRole role) const;
  size_t cpu_node_count() const;
  std::vector<const Step*> steps() const;
};

// A pure function of an optimized graph and a description of a device.
Plan make_plan(const Graph& graph, const Capabilities& capabilities, const PlanOptions& options = {});

// Where a primitive op runs, for `vkfuse ops`: "gpu", "cpu", or "gpu" and the forms that need the CPU.
std::string placement_of(std::string_view op);

}  // namespace vkfuse
