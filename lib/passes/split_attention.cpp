// Attention with heads too wide for a subgroup's registers becomes two products and a softmax.

#include "graph/geometry.hpp"
#include "passes/passes.hpp"

namespace vkfuse::passes {
namespace {

constexpr int64_t kWidestHeads = 2 * 192;  // of the keys and the values together
constexpr int64_t kLeastSplitQueries = 17;
constexpr int64_t kMostScores = 1 << 29;

void split_wide(Editor& editor, const Node& node) {
  if (node.op != "attention") return;
  const Shape queries = editor.shape(node.inputs[0]);
  const Shape values = editor.shape(node.inputs[2]);
  if (queries[3] + values[3] <= kWidestHeads || queries[2] < kLeastSplitQueries ||
      element_count(queries) / queries[3] * values[2] > kMostScores)
    return;

  Builder& build = editor.build();
  const auto number = [&](double value) { return build.scalar_like(node.inputs[0], value); };
  const std::string products =
      build.add("mat_mul", {node.inputs[0], build.transpose(node.inputs[1], {0, 1, 3, 2})});
  std::string scores = build.add("mul", {products, number(node.float_attr("scale", 1))});
  if (node.has_input(kAttentionKept))
    scores = build.add("where", {node.inputs[kAttentionKept], scores, number(0)});
  if (node.has_input(kAttentionMask)) scores = build.add("add", {scores, node.inputs[kAttentionMask]});
  std::string weights = build.add("softmax", {scores}, {{"axis", int64_t{3}}});
  if (const ZeroRows zero_rows = zero_rows_of(node); zero_rows != ZeroRows::none) {
    const std::string is_zero =
        zero_rows == ZeroRows::undefined
            ? build.add("is_nan", {weights})
            : build.add("equal", {build.add("reduce_max", {scores, build.list({3})}), number(-HUGE_VAL)});
    weights = build.add("where", {is_zero, number(0), weights});
  }
  editor.replace(node, build.add("mat_mul", {weights, node.inputs[2]}), "has heads too wide for one kernel");
}

}  // namespace

void split_attention(Editor& editor) { editor.sweep(split_wide); }

}  // namespace vkfuse::passes
