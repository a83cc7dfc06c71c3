#pragma once

#include "kernels/gemm/lane_tile.hpp"

// Products on matrices whose weights stay encoded until they are in registers.

namespace vkfuse {

std::optional<EncodedWeights> encoded_weights(const Task& task, const Gemm& gemm);

// With plain weights, if they are encoded but so few that every subgroup would decode them all to save no
// memory worth having.
Gemm with_few_decoded(Gemm gemm);
// Adds weights_encoded.comp.
void define_encoded(Program& program, const Gemm& gemm, const LaneTile& tile, const LaneMap& map);

}  // namespace vkfuse
