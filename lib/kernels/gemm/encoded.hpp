#pragma once

#include "kernels/gemm/lane_tile.hpp"

// Products on matrices whose weights stay encoded until they are in registers.

namespace vkfuse {

std::optional<EncodedWeights> encoded_weights(const Task& task, const Gemm& gemm);
// Adds weights_encoded.comp.
void define_encoded(Program& program, const Gemm& gemm, const LaneTile& tile, const LaneMap& map);

}  // namespace vkfuse
