#include "session/fragment_probe.hpp"

#include <fmt/format.h>

#include <cstring>

#include "base/dtype.hpp"
#include "base/error.hpp"
#include "base/tensor.hpp"
#include "base/wording.hpp"
#include "codegen/library.hpp"
#include "compiler/glsl.hpp"
#include "vulkan/commands.hpp"

namespace vkfuse {
namespace {

constexpr size_t kElements = 512;            // of the largest fragment
constexpr size_t kMostHeld = 2 * kElements;  // some devices keep copies in several lanes

using Answer = std::array<std::array<uint32_t, 1 + kMostHeld>, 6>;

vulkan::Buffer index_digits(const vulkan::Device& device) {
  constexpr std::array kTypes{DType::float16, DType::float32, DType::int8, DType::int32};
  vulkan::Buffer buffer(device, 2 * kTypes.size() * 4 * kElements, vulkan::Memory::host, "fragment indices");
  for (size_t matrix = 0; matrix < 2 * kTypes.size(); ++matrix) {
    Tensor digits({kTypes[matrix / 2], {kElements}});
    for (int64_t i = 0; i < digits.count(); ++i) digits.set_int(i, matrix % 2 == 0 ? i % 128 : i / 128);
    std::ranges::copy(digits.bytes(), &buffer.mapped()[matrix * 4 * kElements]);
  }
  buffer.flush();
  return buffer;
}

std::string key_of(const DeviceInfo& info) {
  return "fragments " + info.id + std::string(shader_file("fragment_probe.comp"));
}

std::string ask(vulkan::Device& device, const Fragment& fragment) {
  const Capabilities& capabilities = device.info().capabilities;
  const Fragment bytes = capabilities.byte_matrix.value_or(Fragment{});
  std::string source = fmt::format("#version 450\n{}", shader_file("head_matrix.comp"));
  for (const auto& [name, value] :
       std::initializer_list<std::pair<const char*, size_t>>{{"SUBGROUP", capabilities.subgroup_size},
                                                             {"FRAGMENT_M", fragment.m},
                                                             {"FRAGMENT_N", fragment.n},
                                                             {"FRAGMENT_K", fragment.k},
                                                             {"HAS_BYTES", bytes.m},
                                                             {"BYTES_M", bytes.m},
                                                             {"BYTES_N", bytes.n},
                                                             {"BYTES_K", bytes.k},
                                                             {"WORDS", kElements},
                                                             {"MOST_HELD", kMostHeld}})
    source += fmt::format("#define {} {}\n", name, value);
  source += shader_file("fragment_probe.comp");
  const vulkan::Pipeline pipeline(
      device, {"fragment probe", compile_glsl("fragment probe", source, true), 2, capabilities.subgroup_size},
      DiskCache());

  const vulkan::Buffer digits = index_digits(device);
  const vulkan::Buffer answer(device, sizeof(Answer), vulkan::Memory::host, "held elements");
  vulkan::Commands commands(device, "fragment probe");
  commands.dispatch(pipeline, {{&digits, 0, digits.bytes()}, {&answer, 0, answer.bytes()}}, {}, {1, 1, 1},
                    "fragment probe");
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
    std::optional<Fragment>& fragment = use < 3 ? capabilities.matrix : capabilities.byte_matrix;
    if (fragment && count <= kMostHeld) fragment->held[use % 3].assign(&held[use][1], &held[use][1] + count);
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
  for (std::optional<Fragment>* fragment : {&known.matrix, &known.byte_matrix}) {
    if (*fragment) *fragment = with_known_layout(**fragment, known.family, known.subgroup_size);
  }
  return recalled_capabilities(info, cache).value_or(known);
}

std::optional<Capabilities> recalled_capabilities(const DeviceInfo& info, const DiskCache& cache) {
  if (!info.capabilities.matrix) return info.capabilities;
  const std::optional<std::string> answer = cache.find(key_of(info));
  return answer ? std::optional(with_answer(info.capabilities, *answer)) : std::nullopt;
}

}  // namespace vkfuse
