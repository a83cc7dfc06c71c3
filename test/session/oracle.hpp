#pragma once

#include "graph/graph.hpp"

namespace vkfuse {

// Says how `got` is wrong, if it is, as the results of `nodes` on `inputs`.
//
// No fixed tolerance suits every random graph, since some magnify rounding and most do not. So the reference
// runs again with every operand and result disturbed by as much as the precision may round it, and a value
// may be off by a small multiple of the most that this moved it. Integers must be equal.
std::optional<std::string> find_wrong_value(const Graph& graph, const std::vector<Node>& nodes,
                                            const Tensors& inputs, const Tensors& got, Precision precision);

}  // namespace vkfuse
