#include "runtime/fragment_probe.hpp"

#include <fmt/format.h>

#include <cstring>

#include "base/dtype.hpp"
#include "kernels/library.hpp"
#include "vulkan/commands.hpp"

namespace vkfuse {
namespace {

constexpr size_t kElements = 256;            // of the largest fragment
constexpr size_t kMostHeld = 4 * kElements;  // some devices keep copies in several lanes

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

}  // namespace

void probe_fragments(vulkan::Device& device, const vulkan::DiskCache& cache, Capabilities& capabilities) {
  if (!capabilities.matrix) return;
  Fragment& fragment = *capabilities.matrix;
  const std::string source = fmt::format(
      "#version 450\n{}#define SUBGROUP {}\n#define FRAGMENT_M {}\n#define FRAGMENT_N {}\n"
      "#define FRAGMENT_K {}\n#define MOST_HELD {}\n{}",
      shader_file("head_matrix.comp"), capabilities.subgroup_size, fragment.m, fragment.n, fragment.k,
      kMostHeld, shader_file("fragment_probe.comp"));
  const vulkan::Pipeline pipeline(device, {"fragment probe", source, 3, capabilities.subgroup_size, true}, cache);

  std::array<std::array<uint32_t, 1 + kMostHeld>, 3> held{};
  const vulkan::Buffer halves = indices<uint16_t>(device, float_to_half);
  const vulkan::Buffer floats = indices<float>(device, std::identity());
  const vulkan::Buffer answer(device, sizeof(held), vulkan::Memory::host, "held elements");
  vulkan::Commands commands(device, "fragment probe");
  commands.dispatch(pipeline, {{&halves, 0, halves.bytes()}, {&floats, 0, floats.bytes()}, {&answer, 0, answer.bytes()}},
                    {}, {1, 1, 1}, "fragment probe");
  commands.barrier(vulkan::Actor::kernel, vulkan::Actor::host);
  commands.run();
  answer.invalidate();
  std::memcpy(held.data(), answer.mapped().data(), sizeof(held));
  for (size_t use = 0; use < held.size(); ++use) {
    const size_t count = size_t{held[use][0]} * capabilities.subgroup_size;
    if (count <= kMostHeld) fragment.held[use].assign(&held[use][1], &held[use][1] + count);
  }
}

}  // namespace vkfuse
