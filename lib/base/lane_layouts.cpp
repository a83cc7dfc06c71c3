#include "base/capabilities.hpp"

namespace vkfuse {
namespace {

// The row-major index of a lane's element is a sum of one step for each set bit: first those of the element's
// number, and then those of the lane's.
struct LaneLayout {
  GpuFamily family;
  uint32_t subgroup_size;
  std::array<uint32_t, 3> size;                // m, n and k
  std::array<std::vector<uint32_t>, 3> steps;  // for A, B and the sum
};

// NVIDIA's are what the probe finds. The others are as Mesa lowers a fragment's load. Halves and bytes of one
// size lie alike.
std::vector<LaneLayout> known_layouts() {
  using enum GpuFamily;
  return {
      {nvidia,
       32,
       {16, 16, 16},
       {{{1, 8, 128, 2, 4, 16, 32, 64}, {16, 128, 8, 32, 64, 1, 2, 4}, {1, 8, 128, 2, 4, 16, 32, 64}}}},
      {nvidia,
       32,
       {16, 16, 32},
       {{{1, 2, 16, 256, 4, 8, 32, 64, 128},
         {16, 32, 256, 8, 64, 128, 1, 2, 4},
         {1, 8, 128, 2, 4, 16, 32, 64}}}},
      {nvk,
       32,
       {16, 16, 16},
       {{{1, 128, 8, 2, 4, 16, 32, 64}, {16, 128, 8, 32, 64, 1, 2, 4}, {1, 128, 8, 2, 4, 16, 32, 64}}}},
      {nvk,
       32,
       {16, 16, 32},
       {{{1, 2, 256, 16, 4, 8, 32, 64, 128},
         {16, 32, 256, 8, 64, 128, 1, 2, 4},
         {1, 128, 8, 2, 4, 16, 32, 64}}}},
      {alchemist,
       8,
       {8, 8, 32},
       {{{1, 2, 32, 64, 128, 4, 8, 16}, {8, 16, 32, 64, 128, 1, 2, 4}, {8, 16, 32, 1, 2, 4}}}},
      {xe2,
       16,
       {8, 16, 32},
       {{{1, 2, 64, 128, 4, 8, 16, 32}, {16, 32, 64, 128, 256, 1, 2, 4, 8}, {16, 32, 64, 1, 2, 4, 8}}}},
      {rdna3,
       32,
       {16, 16, 16},
       {{{1, 2, 4, 8, 16, 32, 64, 128, 0}, {16, 32, 64, 128, 1, 2, 4, 8, 0}, {32, 64, 128, 1, 2, 4, 8, 16}}}},
      {rdna4,
       32,
       {16, 16, 16},
       {{{1, 2, 4, 16, 32, 64, 128, 8}, {16, 32, 64, 1, 2, 4, 8, 128}, {16, 32, 64, 1, 2, 4, 8, 128}}}},
      {alchemist,
       8,
       {8, 8, 16},
       {{{1, 16, 32, 64, 2, 4, 8}, {8, 16, 32, 64, 1, 2, 4}, {8, 16, 32, 1, 2, 4}}}},
      {xe2,
       16,
       {8, 16, 16},
       {{{1, 32, 64, 2, 4, 8, 16}, {16, 32, 64, 128, 1, 2, 4, 8}, {16, 32, 64, 1, 2, 4, 8}}}},
      {software, 8, {8, 8, 8}, {{{8, 16, 32, 1, 2, 4}, {1, 2, 4, 8, 16, 32}, {8, 16, 32, 1, 2, 4}}}},
  };
}

}  // namespace

Fragment with_known_layout(Fragment size, GpuFamily family, uint32_t subgroup_size) {
  for (const LaneLayout& layout : known_layouts()) {
    if (layout.family != family || layout.subgroup_size != subgroup_size ||
        layout.size != std::array{size.m, size.n, size.k})
      continue;
    for (size_t use = 0; use < size.held.size(); ++use) {
      std::vector<uint32_t>& held = size.held[use] = {0};
      for (const uint32_t step : layout.steps[use]) {
        for (size_t i = 0, count = held.size(); i < count; ++i) held.push_back(held[i] + step);
      }
    }
  }
  return size;
}

}  // namespace vkfuse
