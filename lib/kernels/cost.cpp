#include "kernels/cost.hpp"

#include <algorithm>
#include <cmath>

namespace vkfuse {
namespace {

constexpr double kDispatchCycles = 3600;
constexpr int64_t kWarp = 32;
constexpr int64_t kRegistersPerUnit = 65536;
constexpr int64_t kRegistersPerThread = 255;

// A unit deals its warps to four schedulers, each with a quarter of the registers.
int64_t most_registers(int64_t threads) {
  return std::min(kRegistersPerThread, kRegistersPerUnit / round_up(threads, 4 * kWarp));
}

}  // namespace

bool fits(const Demand& demand, const Capabilities& capabilities) {
  return demand.threads <= capabilities.max_invocations && demand.shared_bytes <= capabilities.shared_bytes &&
         demand.registers <= most_registers(demand.threads);
}

double predicted_cycles(const Demand& demand, const Capabilities& capabilities) {
  const auto real = [](int64_t value) { return static_cast<double>(value); };
  // Last of all, and the plan then leaves its nodes to the CPU.
  if (demand.accesses > capabilities.max_accesses) return HUGE_VAL;
  if (capabilities.software) {
    // Time is the work of all threads, and that of compiling, which grows with the code.
    const double thread =
        20 + demand.instructions + 12 * demand.accesses + (demand.shared_bytes > 0 ? 2000 : 0);
    return real(demand.groups) * (real(demand.threads) * thread + 1000 * demand.matrix_macs) +
           2e4 * real(demand.registers);
  }
  // The constants are cycles, fitted to the times that `tune` measured on an H200.
  const int64_t whole_warps = ceil_div(demand.threads, kWarp);
  const double warps = real(whole_warps);
  const int64_t per_unit = ceil_div(demand.groups, capabilities.compute_units);
  const int64_t resident = std::max<int64_t>(
      1, std::min({int64_t{32}, 64 / whole_warps,
                   kRegistersPerUnit / (round_up(demand.registers, 8) * whole_warps * kWarp),
                   4 * int64_t{capabilities.shared_bytes} / (demand.shared_bytes + 1024)}));
  const double waves =
      std::max(1.0, (real(ceil_div(per_unit, resident)) + real(per_unit) / real(resident)) / 2);
  // One thread's path through the kernel, a unit's time for one workgroup, and the time of the shared cache.
  const double latency = 390 * demand.round_trips + demand.instructions + 6.5 * demand.accesses +
                         demand.barriers * (90 + 2 * warps);
  const double throughput =
      80 + warps * (0.07 * demand.instructions + 1.15 * demand.accesses) + demand.matrix_macs / 8000;
  const double traffic = 0.011 * real(demand.groups) * demand.bytes / real(capabilities.compute_units);
  // A compiler that is short of registers waits for each load sooner, and in the end spills.
  const double registers = real(demand.registers);
  const double crowding = 1 + 0.27 * std::clamp((registers - 88) / 40, 0.0, 1.0) +
                          0.28 * std::max(0.0, registers / real(most_registers(demand.threads)) - 0.8);
  const double fetching = 2.9 * (demand.code > 0 ? demand.code : demand.instructions);
  return kDispatchCycles + fetching + (waves * latency + real(per_unit) * throughput + traffic) * crowding;
}

Ints doublings(int64_t first, int64_t last, int64_t needed) {
  Ints sizes{first};
  while (sizes.back() < needed && sizes.back() * 2 <= last) sizes.push_back(sizes.back() * 2);
  return sizes;
}

}  // namespace vkfuse
