#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace vkfuse {

// One number for each thing that a kernel spends time on. A model holds what one costs, in cycles, and
// `terms_of` says how many a variant has.
struct Terms {
  double dispatch = 0;
  double fetch = 0;  // an instruction, from memory
  // On one thread's path through the kernel:
  double round_trip = 0;
  double instruction = 0;
  double access = 0;
  double barrier = 0;
  double warp_at_barrier = 0;
  // Of a compute unit's time, and of the shared cache's:
  double group = 0;
  double warp_instruction = 0;
  double warp_access = 0;
  double matrix_mac = 0;
  double byte = 0;
  // These are shares by which all but the first two grow. A compiler that is short of registers waits for
  // each load sooner, and in the end spills. Matrix units idle between workgroups that run one at a time.
  double crowding = 0;
  double spilling = 0;
  double solitude = 0;
};

struct TermName {
  std::string_view name;
  double Terms::*member;
};

constexpr std::array<TermName, 15> kTermNames{{{"dispatch", &Terms::dispatch},
                                               {"fetch", &Terms::fetch},
                                               {"round_trip", &Terms::round_trip},
                                               {"instruction", &Terms::instruction},
                                               {"access", &Terms::access},
                                               {"barrier", &Terms::barrier},
                                               {"warp_at_barrier", &Terms::warp_at_barrier},
                                               {"group", &Terms::group},
                                               {"warp_instruction", &Terms::warp_instruction},
                                               {"warp_access", &Terms::warp_access},
                                               {"matrix_mac", &Terms::matrix_mac},
                                               {"byte", &Terms::byte},
                                               {"crowding", &Terms::crowding},
                                               {"spilling", &Terms::spilling},
                                               {"solitude", &Terms::solitude}}};

enum class GpuFamily {
  unknown,
  nvidia,
  nvk,
  gcn,
  rdna2,
  rdna3,
  rdna4,
  xe,
  alchemist,
  xe2,
  adreno,
  apple,
  mali,
  software
};

// A family of GPUs, as the planner sees it. Registers are of 32 bits in one lane.
struct MachineModel {
  std::string_view name;
  int64_t warp = 32;       // threads that run in step, and the subgroup size to ask for
  int64_t schedulers = 4;  // of a unit, which share out its warps and its registers
  int64_t unit_registers = 65536;
  int64_t thread_registers = 255;  // as a Demand counts them
  int64_t crowded_from = 88;
  int64_t crowded_at = 128;
  int64_t unit_groups = 16;  // the most that are resident
  int64_t unit_warps = 32;
  int64_t unit_shared_bytes = 65536;
  uint32_t integrated_units = 8;  // a guess, for a driver that does not say
  bool has_matrices = false;      // where it has none, a driver may still offer a slow emulation
  int64_t operand_registers = 4;  // for 16 x 16 halves
  int64_t sum_registers = 8;
  uint64_t harmless_spills = 0;  // in its driver's units
  double watchdog_ms = 500;      // after which the system ends a submission
  Terms cycles;                  // scripts/fit_machine.py fits these

  // Whether a matrix kernel has registers for loads that are on their way, beside its fragments.
  bool prefetches() const { return thread_registers > 24 + 3 * sum_registers + 12 * operand_registers; }
};

const MachineModel& machine_of(GpuFamily family);

// On a CPU, time is the work of all threads, and that of compiling, which grows with the registers. These are
// in instructions.
struct SoftwareModel {
  double thread = 20;
  double access = 12;
  double sharing = 2000;  // for each thread that must be suspended at barriers
  double matrix_mac = 1000;
  double compiled_register = 2e4;
};

}  // namespace vkfuse
