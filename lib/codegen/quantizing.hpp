#pragma once

#include "codegen/expression.hpp"

namespace vkfuse {

// Shorter GLSL with the same bits, if the node is a step of quantizing by constants or of undoing that. Such
// steps are most of the work of a layer of bytes.
std::optional<std::string> quantizing_code(const Node& node, Program& program, const KnownCode& known);

}  // namespace vkfuse
