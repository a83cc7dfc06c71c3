#pragma once

#include "kernels/gemm/lane_tile.hpp"

namespace vkfuse {

// Products of stored bytes and encoded weights on matrices of bytes.
//
// The activations go in as they lie, with their zero point where a guard fails. What that adds to a sum is
// the zero point times the sum of a column's weights, so the sums start that much lower.

// Null unless the device has such matrices, the zero point is a constant, and the weights' steps are signed
// bytes.
std::optional<Gemm> byte_gemm_of(const Node& anchor, const Task& task);

// Adds weights_bytes.comp.
void define_byte_weights(Program& program, const Gemm& gemm, const LaneTile& tile, const LaneMap& map);

}  // namespace vkfuse
