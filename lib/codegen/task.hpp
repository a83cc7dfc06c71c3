#pragma once

#include <memory>
#include <unordered_set>

#include "base/capabilities.hpp"
#include "base/digest.hpp"
#include "codegen/kernel.hpp"
#include "codegen/layout.hpp"
#include "graph/schema.hpp"

namespace vkfuse {

// A value that a kernel must store.
struct Result {
  std::string name;
  Storage storage = Storage::f32;
  bool dense = false;  // for the host; otherwise the kernel picks the layout
};

// What all the tasks of a plan know of the graph's values.
struct ValueFacts {
  std::unordered_set<std::string> gradual;  // whose subnormal numbers must not be flushed to zero
  // The magnitude from which a half of the value overflows, or empty if it cannot get there.
  std::function<std::optional<float>(const std::string&)> half_limit;

  std::unordered_set<std::string> whole_products;  // by result: those whose operands are exact as halves
  // Of the constants:
  std::unordered_map<std::string, Digest> digests;
  std::unordered_map<std::string, double> magnitudes;  // the largest
  std::unordered_set<std::string> half_tables;         // that gathers read as halves
  std::unordered_set<std::string> tied;                // that a gather and a product both read
  std::map<std::string, PackedMatrix> packed;          // of those, where the gather finds its rows
};

// The numbers of the variants that a family has kept for some work, so that equal layers rank only those.
using Shortlists = std::map<std::string, std::vector<size_t>>;

// The work of one kernel.
struct Task {
  const Graph* graph = nullptr;
  const Capabilities* capabilities = nullptr;
  const ValueFacts* facts = nullptr;
  // In dependency order. Those that do not depend on an anchor are computed where they are read.
  std::vector<Node> nodes;
  std::map<std::string, Layout> inputs;
  std::vector<Result> results;
  bool halves = false;     // the anchor's operands may be rounded to fp16
  bool backwards = false;  // its last workgroup starts first
  // Where the kernel is free to choose, the axis along which the results' readers would like them blocked.
  std::optional<size_t> wanted_axis;
  std::string key;                         // equal for equal work
  std::shared_ptr<Shortlists> shortlists;  // of all the plan's tasks

  bool underflows_gradually(const Node& node) const { return facts->gradual.contains(node.outputs[0]); }
  const Node* producer(const std::string& value) const;
  std::vector<const Node*> anchors() const;
};

}  // namespace vkfuse
