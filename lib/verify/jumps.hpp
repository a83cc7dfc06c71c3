#pragma once

#include <unordered_set>

#include "reference/compare.hpp"

namespace vkfuse {

// Some operators jump: rounding, a cast to integers, a comparison, arg_max. Where an operand lies at a jump,
// an error far below any tolerance gives another result, and neither is wrong. This finds such elements, by
// running the reference again with those operands moved by the tolerance.
class Jumps {
 public:
  // `results` are the reference's for `nodes` on `inputs`.
  Jumps(Graph graph, const std::vector<Node>& nodes, Tensors inputs, Tensors results);

  struct Judgement {
    Difference difference;  // over the other elements
    Tensor mended;          // `got`, with the wanted values in place of those that are excused
    int64_t excused = 0;
  };
  // Compares two values of the result `name`. An element is excused if it changes in those runs, and the two
  // differ there by no more than any element changes.
  Judgement judge(const std::string& name, const Tensor& got, const Tensor& want, double tolerance);

 private:
  Tensors run_moved(double tolerance, size_t draw) const;

  Graph graph_;                            // in which each such operand is a copy of its own
  std::unordered_set<std::string> moved_;  // the names of those copies
  Tensors inputs_;
  Tensors results_;
  std::map<double, std::vector<Tensors>> draws_;  // by tolerance; made only when a comparison fails
};

}  // namespace vkfuse
