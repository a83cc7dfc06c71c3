#pragma once

#include "codegen/taps.hpp"
#include "kernels/gemm/gemm.hpp"

// Convolutions and mat_muls as products. These fill in the sizes, the operands and the site.

namespace vkfuse {

Gemm product_gemm(const Node& node, const Graph& graph);

// K runs along the channels, as blocked values lie, or else along the taps, as the host writes a picture.
Gemm gemm_by_channels(const Convolution& conv, int64_t block_depth = 16);
Gemm gemm_by_taps(const Convolution& conv);
// Only for a patch, and only of a picture with up to four channels.
std::optional<Gemm> gemm_by_pixels(const Convolution& conv);

// For a transposed convolution with strides, whose weights are finite constants.
bool has_phases(const Convolution& conv, const Task& task);
Gemm phased_gemm(const Convolution& conv);

}  // namespace vkfuse
