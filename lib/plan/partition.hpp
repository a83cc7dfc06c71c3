#pragma once

#include <unordered_set>

#include "plan/index_checks.hpp"

namespace vkfuse {

// A group, or a single node, with its place.
struct Unit {
  std::vector<Node> nodes;
  Names inputs;            // its data inputs that are neither constants nor empty
  Names outputs;           // those that something needs
  std::string cpu_reason;  // empty on the GPU
  size_t stage = 0;
  std::optional<IndexCheck> check;  // of a gather on the GPU

  bool on_gpu() const { return cpu_reason.empty(); }
};

struct Partition {
  std::vector<Unit> units;  // by stage, and in dependency order within one
  std::unordered_map<std::string, std::vector<size_t>> gpu_readers;
  std::unordered_set<std::string>
      host_reads;  // the graph's outputs, the inputs of CPU nodes, and checked indices

  const std::vector<size_t>& readers_of(const std::string& value) const;
};

// Why a node must run on the CPU although a kernel takes it, by its first output.
using Evictions = std::unordered_map<std::string, std::string>;

// Places each node by asking the kernels. A group stays whole only if one kernel can take all of it. Nodes
// whose results are empty or unused are dropped.
Partition partition(const Graph& graph, const ValueBounds& bounds, bool fuse, const Evictions& evictions);

// The data inputs of `nodes` that come from outside them, less constants and empty tensors.
Names outside_inputs(const std::vector<Node>& nodes, const Graph& graph);

}  // namespace vkfuse
