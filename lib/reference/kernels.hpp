#pragma once

#include "graph/schema.hpp"

// The meaning of each primitive op. A kernel gets a checked node whose inputs are all known, and the type of
// its first output, which is not empty. It returns the elements of each output, in any shape.
namespace vkfuse::reference {

using Results = std::vector<Tensor>;
using Kernel = Results(const NodeView& view, const TensorType& result);

// elementwise.cpp
Kernel elementwise, copy, where;
// views.cpp
Kernel reshape, transpose, slice, concat, pad, bit_cast, dequantize;
// indexing.cpp
Kernel gather, gather_elements, gather_nd, scatter_nd, last_writer;
// sampling.cpp
Kernel resize, grid_sample;
// windows.cpp
Kernel convolve, max_pool, average_pool;
// matrices.cpp
Kernel mat_mul, attention;
// rows.cpp
Kernel reduce, arg_extreme, softmax, normalize, scan, arg_top_k;
// recurrence.cpp
Kernel recurrence;
// regions.cpp
Kernel roi_pool;

}  // namespace vkfuse::reference
