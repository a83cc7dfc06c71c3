#pragma once

#include <string>
#include <string_view>

// The files of shaders/, embedded in the binary. A `.comp` file is the body of a kernel. A `.glsl` file is a
// library: each paragraph defines one function or struct.
namespace vkfuse {

std::string_view shader_file(std::string_view name);

bool library_defines(std::string_view function);

// The definitions that `code` needs, each before its first use.
std::string library_for(std::string_view code);

}  // namespace vkfuse
