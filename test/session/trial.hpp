#pragma once

#include "graph_maker.hpp"
#include "session/loaded_plan.hpp"

namespace vkfuse {

enum class Limits {
  device,
  large_gpu,  // the device's, but with the hints that steer the heuristic on a large GPU
  minimal,
  cramped,  // so few groups and so small a buffer that small tensors meet the troubles of huge ones
};

// One way to run a graph.
struct Trial {
  Precision precision = Precision::fp32;
  bool fuse = true;
  Limits limits = Limits::device;
  Merging merging = Merging::predicted;
  uint64_t variants = 0;  // the seed that picks each kernel's variant; 0 leaves that to the heuristic
};

Trial random_trial(Random& random, bool fuse);
std::string to_string(const Trial& trial);

// Runs the sample on memory filled with NaN, and says what went wrong, if anything: an error, a plan beyond
// the limits, a wrong kernel, a wrong output, or two runs whose bits differ.
std::optional<std::string> find_fault(const Target& gpu, const Sample& sample, const Trial& trial);

// Writes the graph, its inputs and the trial's choices, and returns the command that runs them.
std::string save_trial(const Target& gpu, const Sample& sample, const Trial& trial,
                       const std::filesystem::path& folder);

}  // namespace vkfuse
