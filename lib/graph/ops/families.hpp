#pragma once

#include "graph/schema.hpp"

// The schemas of each file in this folder.
namespace vkfuse {

std::vector<Schema> attention_ops();
std::vector<Schema> einsum_ops();
std::vector<Schema> elementwise_ops();
// Part of `elementwise_ops`.
std::vector<Schema> formula_ops();
std::vector<Schema> generator_ops();
std::vector<Schema> host_ops();
std::vector<Schema> indexing_ops();
std::vector<Schema> matrix_ops();
std::vector<Schema> norm_ops();
std::vector<Schema> patch_ops();
// Part of the lowering of max_pool: the flat place in its input of each window's first maximum.
std::string places_of_maxima(const NodeView& view, Builder& builder);
std::vector<Schema> quantized_ops();
std::vector<Schema> recurrence_ops();
std::vector<Schema> reduction_ops();
std::vector<Schema> reshaping_ops();
std::vector<Schema> sampling_ops();
std::vector<Schema> signal_ops();
std::vector<Schema> view_ops();
std::vector<Schema> window_ops();

}  // namespace vkfuse
