#pragma once

#include "graph/graph.hpp"

namespace vkfuse {

// A kernel clamps an index that is out of range, since it cannot fail. So the host checks those that the
// user supplies, such as token ids.
class IndexChecks {
 public:
  explicit IndexChecks(const Graph& graph);

  // Throws for the first index that is out of range. Otherwise it allocates nothing.
  void run(const Tensors& inputs) const;
  // Whether 1, say, is in range wherever the input is an index.
  bool admits(const std::string& input, int64_t index) const;

 private:
  struct Bound {
    std::string input;
    int64_t size = 0;
    std::string reader;
  };

  std::vector<Bound> bounds_;
};

}  // namespace vkfuse
