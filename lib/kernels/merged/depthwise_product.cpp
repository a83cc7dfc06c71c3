#include "codegen/taps.hpp"
#include "kernels/gemm/gemm.hpp"
#include "kernels/merged/merges.hpp"

namespace vkfuse {
namespace {

constexpr int64_t kMostInlinedTaps = 25;

// The loads of A compute the depthwise convolution, as they would any prologue.
std::optional<Gemm> after_depthwise(const Task& task, const Node& first, const Node& second) {
  if (first.op != "conv2d" || second.op != "conv2d") return std::nullopt;
  const Convolution depthwise(first, *task.graph);
  const bool fits = depthwise.is_depthwise() && depthwise.taps <= kMostInlinedTaps &&
                    reads_rows_in_order(second, *task.graph);
  return fits && feeds(task, first, second) ? gemm_of(second, task) : std::nullopt;
}

}  // namespace

void add_depthwise_product(const Task& task, const Node& first, const Node& second, Candidates& candidates) {
  if (stores_from(task, first)) return;
  if (const std::optional<Gemm> gemm = after_depthwise(task, first, second))
    add_gemm_variants(task, *gemm, candidates);
}

}  // namespace vkfuse
