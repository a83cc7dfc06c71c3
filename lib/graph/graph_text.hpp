#pragma once

#include <string_view>

#include "graph/graph.hpp"

namespace vkfuse {

// Floats are from -1 to 1, int8 from -127 to 127, and other types 0 or 1.
Tensor random_tensor(const TensorType& type, uint32_t seed);

// Reads a graph from statements such as "x = input float32[2,3]; y = softmax(mul(x, 0.5), axis=0)".
//   0.5                  a float32 scalar         [1,2]          an int64 list
//   int32[2]{7,8}        a constant               float32[2,3]   a random constant
//   _                    an input left out        a, b = op(x)   several results
//   key=a+b              the string "a,b"
// The values whose names begin with "y" are the outputs.
// It is for the project's own graphs, and no format of users'.
Graph parse_graph_text(std::string_view text);

}  // namespace vkfuse
