#pragma once

#include "codegen/function.hpp"
#include "graph/geometry.hpp"

namespace vkfuse {

// Whether a resize does more along an axis than pick elements.
bool interpolates(const ResizeAxis& axis);

// Whether a node is a reshape, transpose, slice or broadcast, which cost nothing but index arithmetic.
bool moves_indices(const Node& node, const Graph& graph);

// The element of the first input that such a node shows at `position`.
std::optional<Position> source_position(const Node& node, const Graph& graph, const Position& position);

// Reads the output of a view node at `position`.
std::string read_view(Function& function, const Node& node, const Position& position);

// Where an element lies, if only moves of indices stand between it and an input of the task.
std::optional<Address> direct_address(Program& program, const Element& element);

}  // namespace vkfuse
