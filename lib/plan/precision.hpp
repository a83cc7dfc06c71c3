#pragma once

#include <unordered_set>

#include "codegen/layout.hpp"
#include "graph/graph.hpp"

namespace vkfuse {

// Which values may be halves. Under fp16 a float keeps 32 bits if the user asks, if it may plainly exceed a
// half's range, or if it is a statistic, which is small and so costs nothing.
class PrecisionPlan {
 public:
  PrecisionPlan(const Graph& graph, Precision precision);

  Storage storage_of(const std::string& value) const;
  // Whether an anchor may round its operands, weights included, to halves.
  bool takes_halves(const Node& anchor) const;

 private:
  void classify(const Node& node, bool keep_fp32);
  bool is_wide(const Node& node) const;

  const Graph* graph_;
  Precision precision_;
  std::unordered_set<std::string> wide_;  // may be beyond the range of a half
  std::unordered_set<std::string> statistics_;
  std::unordered_set<std::string> kept_;
};

}  // namespace vkfuse
