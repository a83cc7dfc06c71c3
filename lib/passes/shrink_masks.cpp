// Exporters spell out a padding mask for every query, and write one of zeros where nothing is padded.
// Attention needs one row of the first, and nothing of the second.

#include <algorithm>

#include "graph/geometry.hpp"
#include "passes/algebra.hpp"
#include "passes/constants.hpp"
#include "passes/passes.hpp"

namespace vkfuse::passes {
namespace {

constexpr size_t kMostMaskValues = 32;

bool has_rows(const Shape& shape) { return shape.size() >= 2 && shape[shape.size() - 2] > 1; }

Shape with_one_row(Shape shape) {
  shape[shape.size() - 2] = 1;
  return shape;
}

// Of each of its matrices.
bool has_equal_rows(const Tensor& tensor) {
  const size_t row = tensor.shape().back() * size_of(tensor.dtype());
  const size_t matrix = row * tensor.shape()[tensor.shape().size() - 2];
  for (std::span<const std::byte> rest = tensor.bytes(); !rest.empty(); rest = rest.subspan(matrix)) {
    if (!std::ranges::equal(rest.first(matrix - row), rest.subspan(row, matrix - row))) return false;
  }
  return true;
}

bool works_row_by_row(const Editor& editor, const Node& node) {
  return schema_of(node.op).kind == OpKind::elementwise || regroups_batch(editor, node);
}

// The values from which a mask's equal rows come, each after those that it is made of, or nothing.
Names repeated_values(const Editor& editor, const std::string& mask) {
  Names order;
  for (Names open{mask}; !open.empty();) {
    const std::string value = open.back();
    const Tensor* constant = editor.constant(value);
    const Node* node = editor.producer(value);
    if (order.size() + open.size() > kMostMaskValues ||
        !(constant ? has_equal_rows(*constant) : node && works_row_by_row(editor, *node)))
      return {};
    const Names inputs = constant ? Names() : node->inputs;
    const auto next = std::ranges::find_if(inputs, [&](const std::string& input) {
      return !input.empty() && has_rows(editor.shape(input)) && std::ranges::count(order, input) == 0;
    });
    if (next != inputs.end()) {
      open.push_back(*next);
    } else {
      order.push_back(value);
      open.pop_back();
    }
  }
  return order;
}

// The mask itself, unless its rows are known to be equal.
std::string first_row(Editor& editor, const Node& attention, const std::string& mask) {
  if (mask.empty() || !has_rows(editor.shape(mask))) return mask;
  std::map<std::string, std::string> rows;
  const auto row_of = [&](const std::string& value) { return rows.contains(value) ? rows[value] : value; };
  for (const std::string& value : repeated_values(editor, mask)) {
    const Shape shape = with_one_row(editor.shape(value));
    const Node* node = editor.producer(value);
    Builder& build = editor.build(node ? *node : attention);
    if (!node) {
      rows[value] = build.slice(value, shape.size() - 2, 0, 1);
    } else if (node->op == "reshape") {
      rows[value] = build.reshape(row_of(node->inputs[0]), shape);
    } else {
      Node own = *node;
      std::ranges::transform(node->inputs, own.inputs.begin(), row_of);
      if (own.has_attr("shape")) own.attrs["shape"] = shape;
      rows[value] = build.add(own.op, own.inputs, own.attrs);
    }
  }
  return row_of(mask);
}

void shrink_mask(Editor& editor, const Node& node) {
  if (node.op != "attention" || !node.has_input(kAttentionMask)) return;
  Names inputs = node.inputs;
  // Only an attention that has a mask turns a row of minus infinities into zeros.
  if (uniform_value(editor, inputs[kAttentionMask]) == 0 && !node.has_input(kAttentionKept) &&
      zero_rows_of(node) != ZeroRows::masked) {
    inputs.resize(kAttentionMask);
    return editor.replace(node, editor.build(node).add(node.op, inputs, node.attrs),
                          "lost its mask of zeros");
  }
  for (std::string& mask : std::span(inputs).subspan(kAttentionMask)) mask = first_row(editor, node, mask);
  if (inputs != node.inputs)
    editor.replace(node, editor.build(node).add(node.op, inputs, node.attrs), "reads one row of its mask");
}

}  // namespace

void shrink_masks(Editor& editor) { editor.sweep(shrink_mask); }

}  // namespace vkfuse::passes
