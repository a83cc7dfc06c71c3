#include <cstring>

#include "base/os/files.hpp"
#include "compiler/glsl.hpp"
#include "support/catch.hpp"
#include "support/scratch_folder.hpp"
#include "vulkan/commands.hpp"

using namespace vkfuse;
using namespace vkfuse::vulkan;

namespace {

constexpr uint32_t kCount = 64;

constexpr const char* kAdd = R"(#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer Data { uint data[]; };
layout(push_constant) uniform Constants { uint amount; };
void main() { data[gl_GlobalInvocationID.x] += amount + gl_GlobalInvocationID.x; })";

// Adds 3 and then 4 to a buffer of 100s, and returns its last word.
uint32_t add_twice(Device& device, const DiskCache& cache, bool barrier = true) {
  const Pipeline pipeline(device, {"add", compile_glsl("add", kAdd, false), 1}, cache);
  const Buffer data(device, kCount * sizeof(uint32_t), Memory::device, "data");
  const Buffer result(device, data.bytes(), Memory::host, "result");
  const Range whole{&data, 0, data.bytes()};
  Commands commands(device, "test", 2);
  commands.fill(data, 100);
  commands.barrier(Actor::transfer, Actor::kernel);
  commands.timestamp();
  commands.dispatch(pipeline, {whole}, {3}, {1, 1, 1}, "first");
  commands.barrier(Actor::kernel, Actor::kernel);
  commands.dispatch(pipeline, {whole}, {4}, {1, 1, 1}, "second");
  commands.timestamp();
  if (barrier) commands.barrier(Actor::kernel, Actor::transfer);
  commands.copy(whole, {&result});
  commands.barrier(Actor::transfer, Actor::host);
  commands.run();
  commands.run();
  CHECK(commands.intervals_ms().size() == (device.info().timestamps ? 1 : 0));
  result.invalidate();
  uint32_t last = 0;
  std::memcpy(&last, result.mapped().last(sizeof last).data(), sizeof last);
  return last;
}

constexpr uint32_t kSum = 100 + 3 + 4 + 2 * (kCount - 1);

}  // namespace

TEST_CASE("every device replays recorded commands with the validation layer silent") {
  const std::vector<DeviceInfo> devices = list_devices();
  for (size_t i = 0; i < devices.size(); ++i) {
    CAPTURE(devices[i].name);
    Device device({.selector = std::to_string(i), .validate = true});
    CHECK(device.info().id == devices[i].id);
    CHECK(devices[i].capabilities.matrix.has_value() == devices[i].matrix_note.empty());
    CHECK(add_twice(device, DiskCache("")) == kSum);
  }
}

TEST_CASE("validation finds a missing barrier") {
  Device device({.validate = true});
  CHECK_THROWS_WITH(add_twice(device, DiskCache(""), false), mentions("validation failed"));
}

TEST_CASE("a device is chosen by index, else by a part of its name") {
  const std::vector<DeviceInfo> devices{
      {.name = "GeForce RTX 4090"}, {.name = "Radeon 1"}, {.name = "llvmpipe"}};
  CHECK(choose_device(devices, "") == 0);
  CHECK(choose_device(devices, "2") == 2);
  CHECK(choose_device(devices, "0") == 0);
  CHECK(choose_device(devices, "4090") == 0);
  CHECK(choose_device(devices, "RADEON") == 1);
  CHECK_THROWS_WITH(choose_device(devices, "7"), mentions("2 (llvmpipe)"));
}

TEST_CASE("a compile error shows its line") {
  CHECK_THROWS_WITH(compile_glsl("broken", "#version 450\nvoid main() {\n  int x = nothing;\n}\n", false),
                    mentions("'broken'") && mentions("3 |   int x = nothing;"));
}

TEST_CASE("validation checks the SPIR-V of each shader") {
  // Opcode 86 makes a sampled image, which these operands cannot be. The compiler passes it through.
  const std::string invalid = R"(#version 450
#extension GL_EXT_spirv_intrinsics : require
spirv_instruction(id = 86) uint nonsense(uint a, uint b);
void main() { uint unused = nonsense(1u, 2u); })";
  Device device({.validate = true});
  const auto compile = [&] {
    const std::vector<uint32_t> words = compile_glsl("invalid", invalid, false);
    const VkShaderModuleCreateInfo info{.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                        .codeSize = words.size() * sizeof(uint32_t),
                                        .pCode = words.data()};
    const Handle<VkShaderModule> shader(device, device.api().vkCreateShaderModule,
                                        device.api().vkDestroyShaderModule, info, "testing");
    device.check_validation();
  };
  CHECK_THROWS_WITH(compile(), mentions("validation failed"));
}

TEST_CASE("pipelines are the same from a cold, warm, damaged or unwritable cache") {
  const ScratchFolder folder;
  Device device({.validate = true});
  const DiskCache cache(folder.path());
  CHECK(add_twice(device, cache) == kSum);
  CHECK_FALSE(std::filesystem::is_empty(folder.path()));
  CHECK(add_twice(device, cache) == kSum);
  for (const auto& entry : std::filesystem::directory_iterator(folder.path())) {
    std::filesystem::resize_file(entry.path(), entry.file_size() - 1);
  }
  CHECK(add_twice(device, cache) == kSum);
  write_file(folder.path() / "file", "");
  CHECK(add_twice(device, DiskCache(folder.path() / "file" / "below")) == kSum);
}
