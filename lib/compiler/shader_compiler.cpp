#include "compiler/shader_compiler.hpp"

#include <cstring>

#include "base/error.hpp"
#include "base/threads.hpp"
#include "compiler/glsl.hpp"
#include "compiler/tidy.hpp"

namespace vkfuse {
namespace {

constexpr size_t kMostRecentWords = 16 << 20;

}  // namespace

void limit_to_shaderc(DeviceInfo& device) {
  Capabilities& can = device.capabilities;
  can.preserves_nan = can.preserves_nan && glsl_support().float_controls;
  if (can.half_rounding == HalfRounding::by_type && !glsl_support().float_controls)
    can.half_rounding = HalfRounding::by_hand;
  if (glsl_support().matrix) return;
  can.matrix.reset();
  device.matrix_note = fmt::format("this build's shaderc is too old for GL_KHR_cooperative_matrix{}{}",
                                   device.matrix_note.empty() ? "" : ", and ", device.matrix_note);
}

std::vector<Module> ShaderCompiler::compile(const std::vector<Shader>& shaders, const Capabilities& device) {
  std::vector<Module> modules(shaders.size());
  parallel_for(shaders.size(), [&](size_t i) {
    const Shader& shader = shaders[i];
    // A software device emulates matrices with so much code that it takes minutes to compile an unrolled
    // tile.
    modules[i] = {shader.name, spirv_of(shader, !(shader.matrix && device.software)), shader.bindings,
                  shader.subgroup_size, shader.runs_in_pieces};
  });
  return modules;
}

std::vector<uint32_t> ShaderCompiler::spirv_of(const Shader& shader, bool unrolled) {
  const std::string key = fmt::format("spirv {} {}\n{}", shader.matrix, unrolled, shader.source);
  const Digest digest = digest_of(key);
  {
    const std::scoped_lock lock(mutex_);
    if (const auto found = recent_.find(digest); found != recent_.end()) return found->second;
  }
  std::vector<uint32_t> words;
  if (const std::optional<std::string> bytes = cache_->find(key)) {
    words.resize(bytes->size() / sizeof(uint32_t));
    std::memcpy(words.data(), bytes->data(), words.size() * sizeof(uint32_t));
  } else {
    words = compile_glsl(shader.name, tidy(unrolled ? shader.source : without_unrolling(shader.source)),
                         shader.matrix);
    cache_->store(key, {reinterpret_cast<const char*>(words.data()), words.size() * sizeof(uint32_t)});
  }
  const std::scoped_lock lock(mutex_);
  recent_words_ += words.size();
  if (recent_words_ > kMostRecentWords) {
    recent_.clear();
    recent_words_ = words.size();
  }
  return recent_[digest] = std::move(words);
}

}  // namespace vkfuse
