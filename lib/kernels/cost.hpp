#pragma once

#include "base/capabilities.hpp"
#include "base/machine.hpp"
#include "base/shape.hpp"

namespace vkfuse {

// What a variant asks of the device.
struct Demand {
  int64_t groups = 1;
  int64_t threads = 1;  // of a workgroup, as are the next three
  int64_t shared_bytes = 0;
  double bytes = 0;  // that miss the first cache
  double matrix_macs = 0;
  int64_t registers = 32;  // of a thread, as are the next three
  double instructions = 0;
  double accesses = 0;     // loads and stores of 8 bytes, shared memory included
  double round_trips = 1;  // to memory, one after another
  double barriers = 0;
  int64_t rounds = 1;  // over which `groups` are spread
  double code = 0;  // instructions in the shader, which a first use fetches from memory; `instructions` if 0
  double overlap = 0;  // the share of its accesses that its products of matrices hide
  double drag =
      0;  // the share by which its measured time, but for the start, exceeds what those counts explain
};

// For the counts of a demand.
inline double real(int64_t count) { return static_cast<double>(count); }

bool fits(const Demand& demand, const Capabilities& capabilities);

Terms terms_of(const Demand& demand, const Capabilities& capabilities);
// The heuristic's model of a GPU. It ranks the variants of a kernel, and a merged kernel against its parts.
double predicted_cycles(const Demand& demand, const Capabilities& capabilities);

// The powers of two from `first` that are below twice `needed` and at most `last`. There is always `first`.
Ints doublings(int64_t first, int64_t last, int64_t needed = INT32_MAX);

}  // namespace vkfuse
