// mat_mul(transpose(x), w) = transpose(mat_mul(x, w)), as far as the transpose only reorders the rows
//
// The product then reads its rows as they lie. What puts them back is likely to meet its opposite, as around
// an attention that has its tokens before its batch.

#include <algorithm>

#include "graph/geometry.hpp"
#include "passes/passes.hpp"

namespace vkfuse::passes {
namespace {

// The product to which this node adds a bias, which goes with it.
const Node* biased_product(const Editor& editor, const Node& node) {
  for (size_t side = 0; node.op == "add" && side < 2; ++side) {
    const Node* product = editor.producer(node.inputs[side], "mat_mul");
    if (product && !editor.is_shared(node.inputs[side]) && editor.constant(node.inputs[1 - side]) &&
        editor.shape(node.inputs[1 - side]) == Shape{editor.shape(node.inputs[side]).back()})
      return product;
  }
  return nullptr;
}

bool is_biased(const Editor& editor, const Node& product) {
  return std::ranges::any_of(editor.readers(product.outputs[0]),
                             [&](const Node* reader) { return biased_product(editor, *reader) != nullptr; });
}

void order_product(Editor& editor, const Node& node) {
  const Node* biased = biased_product(editor, node);
  if (!biased && (node.op != "mat_mul" || is_biased(editor, node))) return;
  const Node product = biased ? *biased : node;
  const Node* reshape = editor.producer(product.inputs[0], "reshape");
  const Node* transpose = editor.producer(reshape ? reshape->inputs[0] : product.inputs[0], "transpose");
  const Shape weights = editor.shape(product.inputs[1]);
  if (!transpose || weights.size() != 2 || editor.type(product.inputs[0]).count() == 0) return;
  const Shape shape = editor.shape(transpose->outputs[0]);
  const Ints strides = strides_of(shape);
  const auto rows = std::ranges::find(strides, weights[0]) - strides.begin() + 1;
  if (rows > std::ssize(shape)) return;
  const std::vector<size_t> given = permutation_of(editor.view(*transpose));
  Ints wide;
  std::copy_if(given.begin(), given.begin() + rows, std::back_inserter(wide),
               [&](size_t axis) { return editor.shape(transpose->inputs[0])[axis] > 1; });
  if (std::ranges::is_sorted(wide)) return;

  Ints sorted(given.begin(), given.end());
  std::sort(sorted.begin(), sorted.begin() + rows);
  Shape matrix;
  Ints back;
  for (int64_t i = 0; i < rows; ++i) {
    matrix.push_back(editor.shape(transpose->inputs[0])[sorted[i]]);
    back.push_back(std::ranges::find(sorted, given[i]) - sorted.begin());
  }
  matrix.push_back(weights[0]);
  back.push_back(rows);
  Builder& build = editor.build();
  std::string result = build.add(
      "mat_mul", {build.reshape(build.transpose(transpose->inputs[0], sorted), matrix), product.inputs[1]});
  if (biased) result = build.add("add", {result, node.inputs[node.inputs[0] == product.outputs[0] ? 1 : 0]});
  editor.replace(node, build.reshape(build.transpose(result, back), editor.shape(product.outputs[0])),
                 "takes its rows in the order in which they lie");
}

}  // namespace

void order_rows(Editor& editor) { editor.sweep(order_product); }

}  // namespace vkfuse::passes
