#pragma once

#include "codegen/function.hpp"

namespace vkfuse {

// Where a kernel has computed four lanes of a value, and what is still to be done to them.
struct Site {
  Variables variables;
  Position position;  // in the value
  // The axis along which the lanes lie. With none, they all hold the same element.
  std::optional<size_t> lane_axis;
  std::string value;
  std::optional<Element> scale;  // the anchor's own factor and bias, which come first
  std::optional<Element> bias;
  // The product of a second anchor is already in the value. All that remains of its output is its bias.
  std::string absorbed;
  std::optional<Element> absorbed_bias;
  // Another anchor of the task reads this value, and the epilogue returns it, or 0 where a guard fails.
  std::string handed_on;
  Guards guards;       // where one fails, there is no such element
  std::string suffix;  // of the generated names, for a kernel with several anchors

  // Leaves the list of variables to the caller.
  Site with(const std::string& variable, const Index& index) const;
};

// The one mechanism for epilogues. Adds these to the program:
//   Operands fetch(variables)               loads what the epilogue needs besides the value
//   void finish(value, Operands, variables) applies each node that follows the value, and stores the results
// They are apart so that a kernel can start the loads before its own work, and hide their latency.
void define_epilogue(Program& program, const Site& site);

// What the epilogue costs for one quad.
struct EpilogueWork {
  double instructions = 0;
  double accesses = 0;
  double bytes = 0;  // for one element
};
EpilogueWork epilogue_work(const Task& task, const Site& site);

// Adds `void finish(variables)`, which computes and stores the results of a task with no anchor.
void define_stores(Program& program, const Site& site);

}  // namespace vkfuse
