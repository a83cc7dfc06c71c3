#pragma once

#include <functional>

#include "graph/graph.hpp"

namespace vkfuse {

// A rewrite that was not made.
struct PassRefusal {
  std::string source;  // the label of the user's node
  std::string text;    // which names it too, and gives the reason
};

struct PassReport {
  std::string name;
  size_t nodes_before = 0;
  size_t nodes_after = 0;
  Names changes;  // one line a rewrite
  std::vector<PassRefusal> refusals;

  void refuse(const Node& node, std::string_view why);
};

struct PassOptions {
  bool fuse = true;  // false leaves one operator a node, and opens saved groups
  Names disabled;
  std::string stop_after;  // a pass; empty or "all" runs them all
  std::function<void(const PassReport&, const Graph&)> after_each;
};

// In the order in which they run.
Names pass_names();

// Rewrites a graph that has its types. Its inputs and outputs keep their names, types and meaning.
//
// Afterwards every op is primitive, every static input is a constant, and each "fused" node is at most one
// anchor, which comes first in the body and reads only the group's inputs, with elementwise ops and views.
std::vector<PassReport> optimize(Graph& graph, const PassOptions& options = {});

}  // namespace vkfuse
