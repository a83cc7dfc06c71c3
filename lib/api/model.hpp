#pragma once

#include "runtime/compiled_model.hpp"

// A graph as it was read, and what the caller has asked for. The graph itself stays as it is, so that one
// model can be compiled for several shapes.
struct vkfuse_model {
  std::string path;
  vkfuse::Graph graph;
  std::map<std::string, vkfuse::Shape> shapes;
  vkfuse::Tensors constants;
  vkfuse::Names keep_fp32;
  vkfuse::TargetOptions target;
  vkfuse::CompileOptions compile;

  // With all of that applied, and with types.
  vkfuse::Graph bound_graph() const;
};
