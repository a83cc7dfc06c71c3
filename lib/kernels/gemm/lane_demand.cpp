// What a tile of lane_tile.hpp asks of the device. The factors are fitted to the times of many variants.

#include "kernels/gemm/lane_tile.hpp"

namespace vkfuse {

int64_t LaneTile::ahead(const LaneMap& map) const {
  if (loop == LaneLoop::lanes) return step_blocks;
  if (is_twofold && loop == LaneLoop::direct) return 1;
  if (!map.prefetches) return 0;
  // The compiler needs the other registers, to move loads ahead within a step.
  constexpr int64_t kMostHeld = 180;
  const int64_t block = map.operand_registers *
                        (columns * (is_twofold ? 2 : rolled) + (loop == LaneLoop::patch ? 0 : rows)) / 16;
  const int64_t room = (kMostHeld - map.sum_registers * rows * columns / 256) / block - 1;
  const int64_t most = loop == LaneLoop::patch && rows * columns <= 1024 && !is_twofold ? 9 : 2;
  return std::clamp<int64_t>(room, 1, ceil_div(std::min(most, step_blocks), rolled));
}

// Of one block of the depth.
LaneTile::Work LaneTile::block_work(const Gemm& gemm, const LaneMap& map) const {
  const int64_t m = rows / 16;
  const int64_t n = columns / 16;
  const int64_t parts = is_twofold ? 2 : 1;
  const int64_t lane_quads = map.operand_registers / 2;  // in a block of an operand
  const bool is_packed = gemm.weights || gemm.zero_byte;
  const double w_loads = real(n * lane_quads / 2) * (is_packed      ? real(2 * parts)
                                                     : gemm.encoded ? 1 + real(gemm.encoded->bits()) / 8
                                                                    : 2 * gemm.b_loads);
  // A fragment of bytes is filled one by one, which in the direct loop is what all else waits for.
  const int64_t byte_filling = !gemm.zero_byte ? 0 : loop == LaneLoop::direct ? 45 : 24;
  Work work{
      .instructions = real(m * n * (is_twofold ? 14 : 2) + n * byte_filling) + w_loads * (is_packed      ? 1
                                                                                          : gemm.encoded ? 10
                                                                                                         : 4),
      .w_loads = w_loads};
  if (is_hybrid) {
    const double fragments = real(m + rolled - 1) / real(rolled);
    return {work.instructions + fragments, 2 * fragments, w_loads};
  }
  const double quads = real(lane_quads * m * map.unit / map.x.length);
  const double gathering = (gemm.a_loads > 1 ? 12 * gemm.a_loads
                            : gemm.taps > 1  ? 8
                                             : 2) *
                               real(std::ssize(gemm.a)) +
                           (gemm.norm ? 2 : 0) + (is_twofold ? 26 : 0);
  work.instructions +=
      quads * (loop == LaneLoop::patch ? 1 : gathering) + real(m * std::max(byte_filling, 2 * parts));
  work.x_loads = quads * (loop == LaneLoop::patch ? 1 : gemm.a_loads);
  return work;
}

int64_t LaneTile::registers(const Gemm& gemm, const LaneMap& map) const {
  const int64_t m = rows / 16;
  const int64_t n = columns / 16;
  const int64_t held = ahead(map) + (loop == LaneLoop::lanes && map.prefetches ? 0 : 1);
  const int64_t of_x = is_hybrid ? 4 : (loop == LaneLoop::patch ? 2 : held) * m;
  return 24 + map.sum_registers * m * n +
         map.operand_registers * (is_twofold ? 2 : 1) * (held * n * rolled + of_x) + n +
         2 * m * (gemm.taps > 1 || gemm.norm ? 3 : 1) + (is_twofold ? 2 * map.sum_registers + 4 * m : 0);
}

// The compiler moves loads ahead by about three blocks, however long a step is.
double LaneTile::round_trips(const Gemm& gemm, const LaneMap& map, double x_loads) const {
  const double trips = real(ceil_div(steps(gemm), split));
  if (loop == LaneLoop::patch) {
    return std::max(is_twofold ? 0 : trips,
                    trips * real(step_blocks) / real(std::max<int64_t>(6, 2 * rolled * ahead(map))));
  }
  const bool direct = loop == LaneLoop::direct;
  return trips * std::max({1.0, x_loads * real(step_blocks) / 48, direct ? real(step_blocks) / 3 : 0}) *
         (direct && !is_twofold && step_blocks > 3 ? 1.3 : 1);
}

Demand LaneTile::demand(const Gemm& gemm, const LaneMap& map) const {
  const int64_t trips = ceil_div(steps(gemm), split);
  const int64_t m = rows / 16;
  const bool direct = loop == LaneLoop::direct;
  const Work block = block_work(gemm, map);
  const double blocks = real(trips * step_blocks);
  const double setup = real(30 + 2 * m * (gemm.taps > 1 ? 12 : 3) + m * columns / 16 * (is_twofold ? 50 : 4));
  // These loops start fewer loads at once, which a small product feels. It is counted as code, which is paid
  // once.
  const double late_start = is_twofold ? (direct ? 1100 : 400) : direct ? 500 : 0;
  // The largest tile leaves the compiler no room to move loads, and a short step rotates its registers.
  const double drag = (rows * columns == 64 * 64 ? 0.21 : 0) + (gemm.taps == 1 && step_blocks < 4 ? 0.13 : 0);
  return {.matrix_macs = blocks * real(rows * columns * 16 * (is_twofold ? 3 : 1)),
          .registers = registers(gemm, map),
          .instructions = setup + blocks * block.instructions,
          .accesses = blocks *
                      (block.x_loads * (is_twofold ? 2 : 1) + block.w_loads + (is_twofold && direct ? 2 : 0)),
          .round_trips = round_trips(gemm, map, block.x_loads),
          .code = late_start + setup +
                  real(std::min<int64_t>(trips, loop == LaneLoop::lanes ? 2 : 1) * step_blocks) *
                      block.instructions,
          .overlap = is_twofold                     ? 0.25
                     : direct && gemm.a.size() == 1 ? 0.44 + 0.14 * real(ahead(map))
                                                    : 0,
          .drag = direct && !is_twofold ? drag : 0};
}

}  // namespace vkfuse
