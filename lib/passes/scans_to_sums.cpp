// A very short cum_sum is one masked sum an element. That is quadratic, but has no step after another.

#include <numeric>

#include "graph/geometry.hpp"
#include "passes/passes.hpp"

namespace vkfuse::passes {
namespace {

constexpr int64_t kLongestScan = 16;
constexpr int64_t kMostTerms = 1 << 16;

void scan_to_sums(Editor& editor, const Node& node) {
  if (node.op != "cum_sum") return;
  const TensorType type = editor.type(node.inputs[0]);
  if (type.count() == 0 || type.dtype == DType::float64) return;
  const size_t axis = reduced_axes(editor.view(node))[0];
  const int64_t length = type.shape[axis];
  if (length > kLongestScan || type.count() * length > kMostTerms) return;
  const int64_t inner = strides_of(type.shape)[axis];
  Ints positions(length);
  std::iota(positions.begin(), positions.end(), 0);
  Builder& build = editor.build();
  std::string term = build.constant(Tensor::from_ints({DType::int32, {length}}, positions));
  std::string total = build.reshape(term, {length, 1, 1});
  if (node.int_attr("reverse", 0) != 0) std::swap(term, total);
  const std::string counts =
      build.add(node.int_attr("exclusive", 0) != 0 ? "less" : "less_or_equal", {term, total});
  const std::string rows = build.transpose(
      build.reshape(node.inputs[0], {type.count() / length / inner, 1, length, inner}), {0, 1, 3, 2});
  const std::string terms = build.add("where", {counts, rows, build.scalar_like(rows, 0)});
  editor.replace(node, build.reshape(build.add("reduce_sum", {terms, build.list({3})}), type.shape),
                 "became a masked sum");
}

}  // namespace

void scans_to_sums(Editor& editor) { editor.sweep(scan_to_sums); }

}  // namespace vkfuse::passes
