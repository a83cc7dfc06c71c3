#pragma once

#include "provider/encoding.hpp"

namespace vkfuse::provider {

// Which of a graph's nodes vkfuse takes.
struct Claims {
  std::vector<std::vector<const OrtNode*>> pieces;  // no path leaves one and comes back to it
  Names left;                                       // a line for each other node, with the reason
  Graph outline;             // the names of the inputs and nodes, to check options against
  bool hides_nodes = false;  // in branches, loops or functions, which ONNX Runtime offers later
};

Claims claims_on(const Ort::ConstGraph& graph);

}  // namespace vkfuse::provider
