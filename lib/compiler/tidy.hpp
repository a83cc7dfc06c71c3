#pragma once

#include <string>

namespace vkfuse {

// The same program with only what runs: no `#if`, no branch that its constants decide, and no declaration or
// macro that `main` does not reach. It is what vkfuse both shows and compiles. Conditions must have no side
// effects.
std::string tidy(std::string_view glsl);

}  // namespace vkfuse
