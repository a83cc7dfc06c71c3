#pragma once

#include "kernels/catalog.hpp"

// Each family adds its variants for a task, or none if the task is not its kind.
namespace vkfuse {

using Candidates = std::vector<Offer>;

void add_elementwise(const Task& task, Candidates& candidates);
void add_window(const Task& task, const Node& anchor, Candidates& candidates);
void add_depthwise(const Task& task, const Node& anchor, Candidates& candidates);
void add_gemm(const Task& task, const Node& anchor, Candidates& candidates);
void add_reduce(const Task& task, const Node& anchor, Candidates& candidates);
void add_normalize(const Task& task, const Node& anchor, Candidates& candidates);
void add_scan(const Task& task, const Node& anchor, Candidates& candidates);
void add_rank(const Task& task, const Node& anchor, Candidates& candidates);
void add_recurrence(const Task& task, const Node& anchor, Candidates& candidates);
void add_roi_pool(const Task& task, const Node& anchor, Candidates& candidates);
void add_last_writer(const Task& task, const Node& anchor, Candidates& candidates);
void add_attention(const Task& task, const Node& anchor, Candidates& candidates);

}  // namespace vkfuse
