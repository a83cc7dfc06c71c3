#include "kernels/cost.hpp"

#include <algorithm>
#include <cmath>

namespace vkfuse {
namespace {

int64_t most_registers(int64_t threads, const MachineModel& machine) {
  return std::min(machine.thread_registers,
                  machine.unit_registers / round_up(threads, machine.schedulers * machine.warp));
}

double software_cycles(const Demand& demand) {
  constexpr SoftwareModel kCost;
  const double thread = kCost.thread + demand.instructions + kCost.access * demand.accesses +
                        (demand.shared_bytes > 0 ? kCost.sharing : 0);
  return real(demand.groups) * (real(demand.threads) * thread + kCost.matrix_mac * demand.matrix_macs) +
         kCost.compiled_register * real(demand.registers);
}

}  // namespace

bool fits(const Demand& demand, const Capabilities& capabilities) {
  return demand.threads <= capabilities.max_invocations && demand.shared_bytes <= capabilities.shared_bytes &&
         demand.registers <= most_registers(demand.threads, machine_of(GpuFamily::software));
}

Terms terms_of(const Demand& demand, const Capabilities& capabilities) {
  const MachineModel& machine = capabilities.machine();
  const int64_t warps = ceil_div(demand.threads, machine.warp);
  const int64_t per_unit = ceil_div(demand.groups, capabilities.compute_units);
  const int64_t resident = std::max<int64_t>(
      1, std::min({machine.unit_groups, machine.unit_warps / warps,
                   machine.unit_registers / (round_up(demand.registers, 8) * warps * machine.warp),
                   machine.unit_shared_bytes / (demand.shared_bytes + 1024)}));
  const double pace = 1 + demand.drag;
  const double groups = pace * real(per_unit);
  const double waves =
      pace * std::max(real(demand.rounds),
                      (real(ceil_div(per_unit, resident)) + real(per_unit) / real(resident)) / 2);
  const double accesses = demand.accesses * (1 - demand.overlap);
  return {
      .dispatch = real(demand.rounds),
      .fetch = demand.code > 0 ? demand.code : demand.instructions,
      .round_trip = waves * demand.round_trips,
      .instruction = waves * demand.instructions,
      .access = waves * accesses,
      .barrier = waves * demand.barriers,
      .warp_at_barrier = waves * demand.barriers * real(warps),
      .group = groups,
      .warp_instruction = groups * real(warps) * demand.instructions,
      .warp_access = groups * real(warps) * accesses,
      .matrix_mac = groups * demand.matrix_macs,
      .byte = pace * real(demand.groups) * demand.bytes / real(capabilities.compute_units),
      .crowding = std::clamp(
          real(demand.registers - machine.crowded_from) / real(machine.crowded_at - machine.crowded_from),
          0.0, 1.0),
      .spilling = std::max(0.0, real(demand.registers) / real(most_registers(demand.threads, machine)) - 0.8),
      .solitude = demand.matrix_macs > 0 && resident == 1 && per_unit > 1 ? 1.0 : 0.0};
}

double predicted_cycles(const Demand& demand, const Capabilities& capabilities) {
  // Last of all, and the plan then leaves its nodes to the CPU.
  if (demand.accesses > capabilities.max_accesses) return HUGE_VAL;
  if (capabilities.software) return software_cycles(demand);
  Terms spent = terms_of(demand, capabilities);
  for (const TermName& term : kTermNames) spent.*term.member *= capabilities.machine().cycles.*term.member;
  const double latency =
      spent.round_trip + spent.instruction + spent.access + spent.barrier + spent.warp_at_barrier;
  const double throughput =
      spent.group + spent.warp_instruction + spent.warp_access + spent.matrix_mac + spent.byte;
  // One that is sure to spill stays on offer, since a kernel may have no other.
  const double excess = demand.registers > most_registers(demand.threads, capabilities.machine()) ? 10 : 1;
  return excess * (spent.dispatch + spent.fetch +
                   (latency + throughput) * (1 + spent.crowding + spent.spilling + spent.solitude));
}

Ints doublings(int64_t first, int64_t last, int64_t needed) {
  Ints sizes{first};
  while (sizes.back() < needed && sizes.back() * 2 <= last) sizes.push_back(sizes.back() * 2);
  return sizes;
}

}  // namespace vkfuse
