#pragma once

#include "kernels/families.hpp"

// Kernels for tasks with several anchors. Each family adds nothing unless the task is its kind.
namespace vkfuse {

// Whether `second` takes what `first` computes as its first input, after nothing but elementwise work of one
// shape, and nothing else passes from the one to the other.
bool feeds(const Task& task, const Node& first, const Node& second);

// Whether one of the task's results comes from `anchor` by way of no other anchor.
bool stores_from(const Task& task, const Node& anchor);

// A depthwise convolution, with the convolution before it, the mean after it, both or neither.
void add_plane(const Task& task, Candidates& candidates);
// Two small products in a row.
void add_gemm_pair(const Task& task, const Node& first, const Node& second, Candidates& candidates);
// A product on matrices, whose workgroups go on to a pointwise product or a max pool of their own results.
void add_product_chain(const Task& task, const Node& first, const Node& second, Candidates& candidates);
void add_product_pool(const Task& task, const Node& first, const Node& second, Candidates& candidates);
// One product that takes in the depthwise convolution before it, the norm before it, or a convolution that is
// added to it.
void add_depthwise_product(const Task& task, const Node& first, const Node& second, Candidates& candidates);
void add_norm_product(const Task& task, const Node& first, const Node& second, Candidates& candidates);
void add_shortcut(const Task& task, const Node& first, const Node& second, Candidates& candidates);

}  // namespace vkfuse
