#include "kernels/cost.hpp"

#include <algorithm>
#include <cmath>

namespace vkfuse {
namespace {

constexpr int64_t kWarp = 32;
constexpr int64_t kRegistersPerUnit = 65536;
constexpr int64_t kRegistersPerThread = 255;

}  // namespace

bool fits(const Demand& demand, const Capabilities& capabilities) {
  return demand.threads <= capabilities.max_invocations && demand.shared_bytes <= capabilities.shared_bytes &&
         demand.registers <= kRegistersPerThread && demand.registers * demand.threads <= kRegistersPerUnit;
}

double predicted_cycles(const Demand& demand, const Capabilities& capabilities) {
  const auto real = [](int64_t value) { return static_cast<double>(value); };
  if (capabilities.software) {
    // Time is the work of all threads, and that of compiling, which grows with the code.
    const double thread =
        20 + demand.instructions + 12 * demand.accesses + (demand.shared_bytes > 0 ? 2000 : 0);
    return real(demand.groups) * (real(demand.threads) * thread + 1000 * demand.matrix_macs) +
           2e4 * real(demand.registers);
  }
  const int64_t warps = ceil_div(demand.threads, kWarp);
  const int64_t per_unit = ceil_div(demand.groups, capabilities.compute_units);
  const int64_t resident = std::max<int64_t>(
      1, std::min({int64_t{32}, 64 / warps, kRegistersPerUnit / (demand.registers * warps * kWarp),
                   2 * int64_t{capabilities.shared_bytes} / (demand.shared_bytes + 1024)}));
  const double waves = real(ceil_div(per_unit, resident));
  const double tensor = demand.matrix_macs / 512;
  // One thread's path through the kernel, and the unit's throughput for all of its workgroups.
  const double latency =
      450 * demand.round_trips + 2 * demand.instructions + 4 * demand.accesses + tensor / real(warps);
  const double throughput = std::max({demand.bytes / 40, real(warps) * demand.instructions / 3,
                                      real(warps) * demand.accesses * 3, tensor / 3}) +
                            8 + 3 * real(warps);
  const double serial = waves * latency;
  const double shared = real(per_unit) * throughput;
  return std::max(serial, shared) + 0.5 * std::min(serial, shared);
}

Ints doublings(int64_t first, int64_t last, int64_t needed) {
  Ints sizes{first};
  while (sizes.back() < needed && sizes.back() * 2 <= last) sizes.push_back(sizes.back() * 2);
  return sizes;
}

}  // namespace vkfuse
