#pragma once

#include "session/binding.hpp"

// A graph as it was read, and what the caller has asked for. The graph itself stays as it is, so that one
// model can be compiled for several shapes.
struct vkfuse_model {
  std::string path;
  vkfuse::Graph graph;
  std::map<std::string, vkfuse::Shape> shapes;
  vkfuse::Tensors constants;
  vkfuse::Options options;

  // With all of that applied.
  vkfuse::Graph open_graph() const;
};
