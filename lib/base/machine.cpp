#include "base/machine.hpp"
#include <cmath>

namespace vkfuse {
namespace {

// From the times that `tune` measured on an H100 and an H200.
constexpr Terms kMeasured{.dispatch = 3600,
                          .fetch = 2.9,
                          .round_trip = 390,
                          .instruction = 1,
                          .access = 6.5,
                          .barrier = 90,
                          .warp_at_barrier = 2,
                          .group = 80,
                          .warp_instruction = 0.07,
                          .warp_access = 1.15,
                          .matrix_mac = 1.25e-4,
                          .byte = 0.011,
                          .crowding = 0.27,
                          .spilling = 0.28,
                          .solitude = 0.15};

// No other family has been timed. Each has those latencies, and the rates that its vendor gives for a unit's
// cycle.
constexpr Terms scaled(double warp, double lanes, double matrix_macs, double cached_bytes) {
  Terms cycles = kMeasured;
  cycles.warp_instruction = warp / lanes;
  cycles.warp_access *= warp / 32;
  cycles.matrix_mac = 1 / matrix_macs;
  cycles.byte = 1 / cached_bytes;
  return cycles;
}

// The sizes are from the vendors' architecture guides and from Mesa's descriptions of each chip.
constexpr auto kMachines = std::to_array<MachineModel>({
    {.name = "unknown",
     .unit_registers = 32768,
     .thread_registers = 128,
     .crowded_from = 56,
     .crowded_at = 96,
     .has_matrices = true,
     .operand_registers = 8,
     .cycles = scaled(32, 64, 256, 16)},
    // Its costs were measured with its small spills, and variants without them are slower.
    {.name = "nvidia",
     .unit_groups = 32,
     .unit_warps = 64,
     .unit_shared_bytes = 196608,
     .has_matrices = true,
     .harmless_spills = 256,
     .watchdog_ms = 2000,
     .cycles = kMeasured},
    // The same GPUs under Mesa, whose compiler numbers a fragment's elements otherwise.
    {.name = "nvk",
     .unit_groups = 16,
     .unit_warps = 48,
     .unit_shared_bytes = 98304,
     .has_matrices = true,
     .watchdog_ms = 2000,
     .cycles = kMeasured},
    {.name = "gcn",
     .warp = 64,
     .crowded_from = 64,
     .unit_warps = 40,
     .watchdog_ms = 2000,
     .cycles = scaled(64, 64, 512, 32)},
    {.name = "rdna2", .schedulers = 2, .watchdog_ms = 2000, .cycles = scaled(32, 64, 128, 32)},
    // Each half of a wave holds its own copy of an operand. The registers are those of the smaller chips.
    {.name = "rdna3",
     .schedulers = 2,
     .has_matrices = true,
     .operand_registers = 8,
     .watchdog_ms = 2000,
     .cycles = scaled(32, 96, 256, 32)},
    {.name = "rdna4",
     .schedulers = 2,
     .unit_registers = 98304,
     .has_matrices = true,
     .watchdog_ms = 2000,
     .cycles = scaled(32, 96, 512, 32)},
    // A thread's registers are divided among its lanes, so the narrowest subgroup has the most.
    {.name = "xe",
     .warp = 8,
     .schedulers = 16,
     .unit_registers = 114688,
     .thread_registers = 128,
     .crowded_from = 56,
     .crowded_at = 96,
     .unit_warps = 112,
     .integrated_units = 6,
     .watchdog_ms = 640,
     .cycles = scaled(8, 128, 256, 16)},
    {.name = "alchemist",
     .warp = 8,
     .schedulers = 16,
     .unit_registers = 131072,
     .thread_registers = 128,
     .crowded_from = 96,
     .unit_warps = 128,
     .unit_shared_bytes = 131072,
     .has_matrices = true,
     .operand_registers = 16,
     .sum_registers = 32,
     .watchdog_ms = 640,
     .cycles = scaled(8, 128, 1024, 32)},
    {.name = "xe2",
     .warp = 16,
     .schedulers = 8,
     .unit_registers = 131072,
     .thread_registers = 128,
     .crowded_from = 96,
     .unit_warps = 64,
     .unit_shared_bytes = 131072,
     .has_matrices = true,
     .operand_registers = 8,
     .sum_registers = 16,
     .watchdog_ms = 640,
     .cycles = scaled(16, 128, 1024, 32)},
    {.name = "adreno",
     .warp = 64,
     .schedulers = 2,
     .unit_registers = 49152,
     .thread_registers = 160,
     .crowded_from = 48,
     .crowded_at = 96,
     .unit_shared_bytes = 32768,
     .integrated_units = 3,
     .cycles = scaled(64, 128, 256, 16)},
    {.name = "apple",
     .unit_registers = 53248,
     .thread_registers = 128,
     .crowded_from = 52,
     .crowded_at = 104,
     .cycles = scaled(32, 128, 256, 32)},
    {.name = "mali",
     .warp = 16,
     .thread_registers = 80,
     .crowded_from = 32,
     .crowded_at = 64,
     .unit_warps = 64,
     .unit_shared_bytes = 32768,
     .has_matrices = true,
     .operand_registers = 8,
     .sum_registers = 16,
     .cycles = scaled(16, 64, 128, 16)},
    // Its limits are generous, so that every variant can be checked on it.
    {.name = "software",
     .unit_groups = 32,
     .unit_warps = 64,
     .unit_shared_bytes = 131072,
     .has_matrices = true,
     .watchdog_ms = HUGE_VAL,
     .cycles = kMeasured},
});

}  // namespace

const MachineModel& machine_of(GpuFamily family) { return kMachines.at(static_cast<size_t>(family)); }

}  // namespace vkfuse
