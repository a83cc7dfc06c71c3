#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>
#include "base/machine.hpp"

namespace vkfuse {

// A cooperative matrix product, of halves with float32 sums or of signed bytes with int32 sums: (m x k) times
// (k x n).
struct Fragment {
  uint32_t m = 0;
  uint32_t n = 0;
  uint32_t k = 0;
  // For A, B and the sum: the row-major index of each element that a lane holds, lane after lane. Empty if
  // unknown.
  std::array<std::vector<uint32_t>, 3> held;

  bool operator==(const Fragment&) const = default;
};

// How a float becomes the nearest half, with subnormal numbers and infinities kept.
enum class HalfRounding {
  by_hand,     // in integer arithmetic
  by_packing,  // packHalf2x16 is known to do so
  by_type,     // float16_t does, under execution modes that the device has
};

// All that planning knows of a device. The defaults are the weakest device that Vulkan 1.1 allows.
struct Capabilities {
  std::string name = "minimal";
  uint32_t shared_bytes = 16384;
  uint32_t max_invocations = 128;  // of a workgroup, all along x
  uint32_t max_groups = 65535;     // along each axis of a dispatch
  uint32_t max_bindings = 4;       // storage buffers in one shader
  uint32_t offset_alignment = 256;
  uint64_t max_buffer_bytes = uint64_t{1} << 27;  // the least of a binding's range and an allocation

  // The loads and stores that one invocation may make, on a driver that silently cuts long loops short.
  double max_accesses = HUGE_VAL;

  // The fields below are hints or optional features.
  uint64_t max_addressed_bytes = 0;  // of a buffer that shaders reach by its address
  GpuFamily family = GpuFamily::unknown;
  bool software = false;          // a CPU implementation: few threads, emulated matrices
  uint32_t compute_units = 8;     // multiprocessors; an estimate where the driver does not say
  uint32_t subgroup_size = 0;     // a size that a pipeline can count on, with full subgroups, or 0
  bool subgroup_shuffle = false;  // subgroupShuffleXor in compute shaders
  bool preserves_nan = false;     // shaderSignedZeroInfNanPreserveFloat32
  HalfRounding half_rounding = HalfRounding::by_hand;
  bool addresses = false;          // matrix kernels can load by address, which spares a check of each load
  std::optional<Fragment> matrix;  // only with `subgroup_size`, and a shaderc that knows the extension
  std::optional<Fragment> byte_matrix;  // counts only beside `matrix`
  std::set<std::string> faulty;         // the kernel families that failed the self-test

  const MachineModel& machine() const { return machine_of(family); }
  bool operator==(const Capabilities&) const = default;
};

// `size` with `held` filled as the family's drivers are known to do it, or else as it is.
Fragment with_known_layout(Fragment size, GpuFamily family, uint32_t subgroup_size);

// What `optimize` and `dump-graph` plan for when no device is named: a current desktop GPU.
inline Capabilities desktop_capabilities() {
  return {.name = "desktop",
          .shared_bytes = 32768,
          .max_invocations = 1024,
          .max_bindings = 32,
          .max_buffer_bytes = uint64_t{1} << 30,
          .family = GpuFamily::nvidia,
          .compute_units = 64,
          .subgroup_size = 32,
          .subgroup_shuffle = true,
          .preserves_nan = true,
          .half_rounding = HalfRounding::by_packing,
          .addresses = true,
          .matrix = with_known_layout({16, 16, 16}, GpuFamily::nvidia, 32),
          .byte_matrix = with_known_layout({16, 16, 32}, GpuFamily::nvidia, 32)};
}

}  // namespace vkfuse
