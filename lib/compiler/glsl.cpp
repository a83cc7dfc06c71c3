#include "compiler/glsl.hpp"

#include <dlfcn.h>

#include <cstdlib>
#include <shaderc/shaderc.hpp>

#include "base/error.hpp"

namespace vkfuse {
namespace {

constexpr std::string_view kFileName = "glsl";

constexpr const char* kMatrixProbe = R"(#version 450
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
void main() {})";

constexpr const char* kFloatControlsProbe = R"(#version 450
#extension GL_EXT_spirv_intrinsics : require
spirv_execution_mode(extensions = ["SPV_KHR_float_controls"], capabilities = [4466], 4461, 32);
void main() {})";

shaderc::SpvCompilationResult run_shaderc(const std::string& source, bool matrix) {
  // glslang builds its tables of built-in functions anew, for tens of milliseconds, whenever no compiler is
  // alive. Compiling is safe from many threads.
  static const shaderc::Compiler compiler;
  shaderc::CompileOptions options;  // no optimizer: drivers run their own
  options.SetTargetEnvironment(shaderc_target_env_vulkan,
                               matrix ? shaderc_env_version_vulkan_1_3 : shaderc_env_version_vulkan_1_1);
  return compiler.CompileGlslToSpv(source, shaderc_compute_shader, kFileName.data(), options);
}

bool compiles(const char* source, bool matrix) {
  return run_shaderc(source, matrix).GetCompilationStatus() == shaderc_compilation_status_success;
}

// The line of `source` that a message such as "glsl:12: error: ..." points to.
std::string line_at_fault(const std::string& message, const std::string& source) {
  if (!message.starts_with(fmt::format("{}:", kFileName))) return {};
  const long number = std::strtol(message.c_str() + kFileName.size() + 1, nullptr, 10);
  size_t begin = 0;
  for (long line = 1; line < number; ++line) {
    begin = source.find('\n', begin);
    if (begin++ == std::string::npos) return {};
  }
  return fmt::format("\n{:5} | {}", number, source.substr(begin, source.find('\n', begin) - begin));
}

}  // namespace

std::vector<uint32_t> compile_glsl(const std::string& name, const std::string& source, bool matrix) {
  const shaderc::SpvCompilationResult result = run_shaderc(source, matrix);
  if (result.GetCompilationStatus() != shaderc_compilation_status_success) {
    const std::string message = result.GetErrorMessage();
    fail(ErrorKind::device, "shader '{}' does not compile, which is a fault in vkfuse: {}{}", name,
         message.substr(0, message.find('\n')), line_at_fault(message, source));
  }
  return {result.cbegin(), result.cend()};
}

std::string without_unrolling(std::string source) {
  constexpr std::string_view kHint = "[[unroll]]";
  for (size_t at = source.find(kHint); at != std::string::npos; at = source.find(kHint, at)) {
    source.replace(at, kHint.size(), "[[dont_unroll]]");
  }
  return source;
}

const GlslSupport& glsl_support() {
  static const GlslSupport support{compiles(kMatrixProbe, true), compiles(kFloatControlsProbe, false)};
  return support;
}

std::filesystem::path shaderc_prefix() {
  Dl_info library{};
  if (dladdr(reinterpret_cast<void*>(&shaderc_compiler_initialize), &library) == 0) return {};
  std::error_code ignored;
  return std::filesystem::canonical(library.dli_fname, ignored).parent_path().parent_path();
}

}  // namespace vkfuse
