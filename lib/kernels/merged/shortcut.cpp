#include <algorithm>

#include "kernels/gemm/gemm.hpp"
#include "kernels/merged/merges.hpp"

namespace vkfuse {
namespace {

// Whether the two outputs meet in one `add`, and go nowhere else.
bool are_added(const Task& task, const std::string& a, const std::string& b) {
  const auto is_either = [&](const std::string& value) { return value == a || value == b; };
  const auto reads = [&](const Node& node) {
    return std::any_of(node.inputs.begin(), node.inputs.end(), is_either);
  };
  const auto add = std::find_if(task.nodes.begin(), task.nodes.end(), reads);
  return std::count_if(task.nodes.begin(), task.nodes.end(), reads) == 1 && add->op == "add" &&
         std::is_permutation(add->inputs.begin(), add->inputs.end(), Names{a, b}.begin()) &&
         task.graph->shape_of(a) == task.graph->shape_of(b) &&
         std::none_of(task.results.begin(), task.results.end(),
                      [&](const Result& r) { return is_either(r.name); });
}

// A B + C D is [A C] times [B; D].
std::optional<Gemm> with_shortcut(const Task& task, const Node& first, const Node& second) {
  if (first.op != "conv2d" || second.op != "conv2d" || !are_added(task, first.outputs[0], second.outputs[0]))
    return std::nullopt;
  std::optional<Gemm> head = gemm_of(first, task);
  std::optional<Gemm> tail = gemm_of(second, task);
  if (!head || !tail || !head->weights || !tail->weights || head->batch.count > 1 || tail->batch.count > 1)
    return std::nullopt;
  Site site = tail->site;
  site.absorbed = first.outputs[0];
  site.absorbed_bias = head->site.bias;
  // Only a pointwise convolution's guards also reject a k before its start.
  if (tail->taps > 1) std::swap(head, tail);
  if (tail->taps > 1) return std::nullopt;
  const int64_t start = 16 * head->blocks();
  Gemm gemm = *head;
  gemm.site = site;
  gemm.windows.reset();
  gemm.is_dense = head->is_dense && tail->is_dense;
  gemm.depth = start + tail->depth;
  gemm.a.emplace_back(
      [start, a = tail->a[0]](const Index& row, const Index& k) { return a(row, k - start); });
  gemm.a_loads = std::max(head->a_loads, tail->a_loads);
  gemm.weights_id = head->weights_id.then(fmt::format("above {} at {}", tail->weights_id.text(), start));
  gemm.weights = [start, upper = head->weights, lower = tail->weights] {
    const WeightMatrix d = lower();
    return WeightMatrix{1, d.columns, start + d.depth, [start, b = upper(), d](const WeightBlock& block) {
                          const int64_t above =
                              std::clamp<int64_t>(start - block.k, 0, std::ssize(block.rows));
                          b.read({0, block.column, block.k, block.rows.first(above)});
                          d.read({0, block.column, block.k + above - start, block.rows.subspan(above)});
                        }};
  };
  return gemm;
}

}  // namespace

void add_shortcut(const Task& task, const Node& first, const Node& second, Candidates& candidates) {
  if (const std::optional<Gemm> gemm = with_shortcut(task, first, second))
    add_gemm_variants(task, *gemm, candidates);
}

}  // namespace vkfuse
