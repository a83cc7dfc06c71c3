#pragma once

#include "formats/model_file.hpp"

namespace vkfuse {

// Removes the nodes and constants that no output of a sorted graph needs.
void drop_unneeded(Graph& graph);

// Makes `values` the outputs of a sorted model, and drops the nodes, constants and inputs that they do not
// need. With no values it does nothing.
void cut_model(ModelFile& model, const Names& values);

}  // namespace vkfuse
