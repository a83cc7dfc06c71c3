#pragma once

#include "reference/compare.hpp"

namespace vkfuse {

// Judges each slice of a result on its own scale, so that a detector's scores do not hide behind its
// coordinates. A slice is all the elements at one index along one axis.
//
// A small slice may be what is left of a cancellation, and then rounding alone exceeds its scale. So where a
// comparison fails, the reference runs again with every value moved by a part of the tolerance, and each
// slice is allowed twice what that changes in it.
class SliceJudge {
 public:
  // `results` are the reference's for `nodes` on `inputs`. The first two must outlive the judge.
  SliceJudge(const Graph& graph, const std::vector<Node>& nodes, Tensors inputs, Tensors results)
      : graph_(&graph), nodes_(&nodes), inputs_(std::move(inputs)), results_(std::move(results)) {}

  // Compares two values of the result `name`. No scale exceeds that of the whole tensor.
  Difference judge(const std::string& name, const Tensor& got, const Tensor& want, double tolerance);

 private:
  Tensors run_moved(double reach, size_t draw) const;

  const Graph* graph_;
  const std::vector<Node>* nodes_;
  Tensors inputs_;
  Tensors results_;
  std::map<double, std::vector<Tensors>> draws_;  // by tolerance
};

}  // namespace vkfuse
