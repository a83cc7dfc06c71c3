#pragma once

#include <set>

#include "compiler/options.hpp"
#include "graph/graph.hpp"

// From a graph as it was read to one that has its types.

namespace vkfuse {

Names input_names(const Graph& graph);
// Throws for an unknown name, and suggests the nearest.
const Input& find_input(const Graph& graph, const std::string& name);

// Fixes the open dimensions of an input, and those of the same names in other inputs. `name` may also be that
// of a dimension, with a `shape` of one number.
void bind_shape(Graph& graph, const std::string& name, const Shape& shape);

// The longest of `names` that `flag` begins with, as NAME=, since both names and paths may hold an equals
// sign.
const std::string* name_in(const std::string& flag, const Names& names);
// Applies "shape", "keep-fp32" and the carries. A shape for one of the `dropped_inputs` is passed over.
void apply_options(Graph& graph, const Options& options, const Names& dropped_inputs = {});

// Marks the nodes that have any of these as a name, an output or an op. Returns all such keys that it met.
std::set<std::string> mark_for_fp32(Graph& graph, const Names& names);
// Marks the nodes that came from any of these, as `Node::sources` names them.
void keep_labels_in_fp32(Graph& graph, const Names& labels);

// Throws if an input has no value, and needs one.
void require_values(const Graph& graph, const Tensors& values);

enum class Defaults { freeze, keep_open };

// Binds the inputs' shapes from `values`. An input that decides a shape becomes a constant, and so does one
// that has a default but no value unless `defaults` keeps it open. Returns the values of the inputs that
// remain.
Tensors freeze_inputs(Graph& graph, Tensors values, Defaults defaults = Defaults::freeze);
// The same, and infers all types. A dimension that only a range binds takes its greatest size.
Tensors bind_inputs(Graph& graph, Tensors values = {}, Defaults defaults = Defaults::freeze);

// The graph with types, or its inputs alone if the data decides the rest.
Graph typed_inputs(Graph open);

// For a graph with types: floats from -1 to 1, and integers that are 0 or 1, and so valid as indices and
// masks. The same on every machine.
Tensors random_inputs(const Graph& graph, uint32_t seed = 0);

}  // namespace vkfuse
