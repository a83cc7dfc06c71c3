#pragma once

#include "kernels/catalog.hpp"

namespace vkfuse {

// An attention with no more reads each key about once.
constexpr int64_t kFewQueries = 4;

// Whether the code for one element of `value`, which the task's nodes compute, is short enough to stand in a
// reader's loads. Concats, resizes and reshapes each multiply it, so a chain of them must be cut somewhere.
bool is_short_to_read(const Task& task, const std::string& value);

// Whether two readers should each compute it, to spare the first a dispatch.
bool is_worth_repeating(const Task& task, const std::string& value);

// Whether the task's kernel should compute `value` as it loads it, rather than read a stored copy. The nodes
// that compute it are `recipe`, and are already in the task.
bool worth_inlining(const Task& task, const std::string& value, const std::vector<Node>& recipe);

// The axis along which a node's kernel would like an input blocked, if it cares.
std::optional<size_t> wanted_axis(const Node& reader, const std::string& value, const Graph& graph);

}  // namespace vkfuse
