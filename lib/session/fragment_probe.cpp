#include "session/fragment_probe.hpp"

#include <fmt/format.h>

#include <cstring>

#include "base/dtype.hpp"
#include "base/error.hpp"
#include "base/wording.hpp"
#include "codegen/library.hpp"
#include "compiler/glsl.hpp"
#include "vulkan/commands.hpp"

namespace vkfuse {
namespace {

constexpr size_t kElements = 256;            // of the largest fragment
constexpr size_t kMostHeld = 4 * kElements;  // some devices keep copies in several lanes

using Answer = std::array<std::array<uint32_t, 1 + kMostHeld>, 3>;

template <typename T, typename Convert>
vulkan::Buffer indices(const vulkan::Device& device, Convert convert) {
  vulkan::Buffer buffer(device, kElements * sizeof(T), vulkan::Memory::host, "fragment indices");
  for (size_t i = 0; i < kElements; ++i) {
    const T value = convert(static_cast<float>(i));
    std::memcpy(&buffer.mapped()[i * sizeof(T)], &value, sizeof(T));
  }
  buffer.flush();
  return buffer;
}

std::string key_of(const DeviceInfo& info) {
  return "fragments " + info.id + std::string(shader_file("fragment_probe.comp"));
}

std::string ask(vulkan::Device& device, const Fragment& fragment) {
  const Capabilities& capabilities = device.info().capabilities;
  const std::string source = fmt::format(
      "#version 450\n{}#define SUBGROUP {}\n#define FRAGMENT_M {}\n#define FRAGMENT_N {}\n"
      "#define FRAGMENT_K {}\n#define MOST_HELD {}\n{}",
      shader_file("head_matrix.comp"), capabilities.subgroup_size, fragment.m, fragment.n, fragment.k,
      kMostHeld, shader_file("fragment_probe.comp"));
  const vulkan::Pipeline pipeline(
      device, {"fragment probe", compile_glsl("fragment probe", source, true), 3, capabilities.subgroup_size},
      DiskCache());
  const vulkan::Buffer halves = indices<uint16_t>(device, float_to_half);
  const vulkan::Buffer floats = indices<float>(device, std::identity());
  const vulkan::Buffer answer(device, sizeof(Answer), vulkan::Memory::host, "held elements");
  vulkan::Commands commands(device, "fragment probe");
  commands.dispatch(
      pipeline, {{&halves, 0, halves.bytes()}, {&floats, 0, floats.bytes()}, {&answer, 0, answer.bytes()}},
      {}, {1, 1, 1}, "fragment probe");
  commands.barrier(vulkan::Actor::kernel, vulkan::Actor::host);
  commands.run();
  answer.invalidate();
  return {reinterpret_cast<const char*>(answer.mapped().data()), sizeof(Answer)};
}

Capabilities with_answer(Capabilities capabilities, const std::string& answer) {
  Answer held{};
  std::memcpy(held.data(), answer.data(), std::min(sizeof(held), answer.size()));
  for (size_t use = 0; use < held.size(); ++use) {
    const size_t count = size_t{held[use][0]} * capabilities.subgroup_size;
    if (capabilities.matrix && count <= kMostHeld)
      capabilities.matrix->held[use].assign(&held[use][1], &held[use][1] + count);
  }
  return capabilities;
}

}  // namespace

Capabilities probed_capabilities(vulkan::Device& device, const DiskCache& cache) {
  const DeviceInfo& info = device.info();
  if (const auto recalled = recalled_capabilities(info, cache)) return *recalled;
  try {
    const std::string answer = ask(device, info.capabilities.matrix.value_or(Fragment{}));
    cache.store(key_of(info), answer);
    return with_answer(info.capabilities, answer);
  } catch (const Error& error) {
    throw error.within(
        fmt::format("trying the device's matrices, which {} leaves out", spelled("no-matrix")));
  }
}

Capabilities unprobed_capabilities(const DeviceInfo& info, const DiskCache& cache) {
  Capabilities known = info.capabilities;
  if (known.matrix) known.matrix = with_known_layout(*known.matrix, known.family, known.subgroup_size);
  return recalled_capabilities(info, cache).value_or(known);
}

std::optional<Capabilities> recalled_capabilities(const DeviceInfo& info, const DiskCache& cache) {
  if (!info.capabilities.matrix) return info.capabilities;
  const std::optional<std::string> answer = cache.find(key_of(info));
  return answer ? std::optional(with_answer(info.capabilities, *answer)) : std::nullopt;
}

}  // namespace vkfuse
