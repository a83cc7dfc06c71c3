#pragma once

#include "kernels/gemm/lane_tile.hpp"

// Products on matrices of halves that are as exact as fp32. shaders/gemm/lanes_twofold.comp says how.

namespace vkfuse {

// With fewer terms a plain product is more than twice as exact.
constexpr int64_t kLeastTwofoldDepth = 64;

// Null unless the product can have fp32 in this way.
std::optional<LaneMap> twofold_lanes_for(const Task& task, const Gemm& gemm);

// Adds the weights and lanes_twofold.comp.
void define_twofold(Program& program, const Gemm& gemm, const LaneTile& tile, const LaneMap& map);

}  // namespace vkfuse
