#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace vkfuse {

// Compiles a compute shader for Vulkan 1.1, or for 1.3 if it uses cooperative matrices. An error shows the
// line at fault. Any thread may call it.
std::vector<uint32_t> compile_glsl(const std::string& name, const std::string& source, bool matrix);

// The same program, but with each `[[unroll]]` hint reversed.
std::string without_unrolling(std::string source);

// What the shaderc in this process understands. Old releases lack both.
struct GlslSupport {
  bool matrix = false;
  bool float_controls = false;
};
const GlslSupport& glsl_support();

// The folder above the one that holds shaderc's code.
std::filesystem::path shaderc_prefix();

}  // namespace vkfuse
