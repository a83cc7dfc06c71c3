#pragma once

#include "codegen/program.hpp"

// Elementwise ops as calls into the shader library, where `float_add`, `int_add` and `long_add` are the op
// `add` on floats, on integers of up to 32 bits and bools, and on int64.
namespace vkfuse {

// The library's name for an op on a type. It may not exist.
std::string function_for(std::string_view op, DType dtype);
// The same for a step in the work of `node`, with gradual underflow if the task asks for that.
std::string function_for(std::string_view op, DType dtype, const Node& node, const Task& task);

// Whether the library has this elementwise node for its types.
bool has_expression(const Node& node, const Graph& graph);

// The GLSL for a value that leads to a node by elementwise steps.
using KnownCode = std::function<std::string(const std::string& value)>;

// The GLSL for an elementwise node, given that of its inputs.
std::string apply_elementwise(const Node& node, Program& program, const Names& operands,
                              const KnownCode& known);

std::string convert(const std::string& value, DType from, DType to);

// Lane by lane, `chosen` where the bvec4 `condition` holds.
std::string select(DType dtype, const std::string& condition, const std::string& chosen,
                   const std::string& otherwise);

}  // namespace vkfuse
