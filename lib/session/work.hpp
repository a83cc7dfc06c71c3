#pragma once

#include "session/compiled_model.hpp"

namespace vkfuse {

// What a run was made of, for reports: one compilation, or one for each stage of a script that ran.
struct Work {
  struct Part {
    std::shared_ptr<CompiledModel> model;
    Tensors fed;                  // to its runner
    const Graph* open = nullptr;  // from which it was compiled
    Tensors given;                // for that one
  };

  std::vector<Part> parts;
  std::vector<CpuNode> host_nodes;

  // All of it in one, to count and list. It cannot be run.
  Plan plan() const;
  // The first that any part has.
  std::filesystem::path tuning_file() const;
};

}  // namespace vkfuse
