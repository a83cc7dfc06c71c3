#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace vkfuse {

// A block that is in use from time `first` to time `last`, both included.
struct Lifetime {
  uint64_t bytes = 0;
  size_t first = 0;
  size_t last = 0;
};

// An address for each block, such that blocks in use together do not overlap and none crosses a multiple of
// `page`. The largest is placed first, each at the lowest address that is free.
std::vector<uint64_t> place_blocks(const std::vector<Lifetime>& blocks, uint64_t page);

// The most bytes in use at one time.
uint64_t peak_bytes(const std::vector<Lifetime>& blocks);

}  // namespace vkfuse
