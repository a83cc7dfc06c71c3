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
  // These two are shares by which all but the first two grow. A compiler that is short of registers waits for
  // each load sooner, and in the end spills.
  double crowding = 0;
  double spilling = 0;
};

struct TermName {
  std::string_view name;
  double Terms::*member;
};

constexpr std::array<TermName, 14> kTermNames{{{"dispatch", &Terms::dispatch},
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
                                               {"spilling", &Terms::spilling}}};

// A family of GPUs, as the cost function sees it.
struct MachineModel {
  int64_t warp = 0;        // threads that run in step
  int64_t schedulers = 0;  // of a unit, which share out its warps and its registers
  int64_t unit_registers = 0;
  int64_t thread_registers = 0;
  int64_t unit_groups = 0;  // the most that are resident
  int64_t unit_warps = 0;
  int64_t crowded_from = 0;  // registers of a thread
  int64_t crowded_at = 0;
  Terms cycles;  // scripts/fit_machine.py fits these
};

// From the times that `tune` measured on an H200.
constexpr MachineModel kNvidia{.warp = 32,
                               .schedulers = 4,
                               .unit_registers = 65536,
                               .thread_registers = 255,
                               .unit_groups = 32,
                               .unit_warps = 64,
                               .crowded_from = 88,
                               .crowded_at = 128,
                               .cycles = {.dispatch = 3600,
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
                                          .spilling = 0.28}};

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
