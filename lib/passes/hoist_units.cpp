// A product of quantized operands becomes one of whole numbers, times both scales. It is then exact on halves
// or on bytes.

#include "base/text.hpp"
#include "graph/encoding.hpp"
#include "graph/geometry.hpp"
#include "graph/whole_numbers.hpp"
#include "passes/passes.hpp"

namespace vkfuse::passes {
namespace {

// The views from `source` to `value`, applied to `other`.
std::string viewed_alike(Editor& editor, const std::string& value, const std::string& source,
                         const std::string& other) {
  if (value == source) return other;
  const Node view = *editor.producer(value);
  Names inputs = view.inputs;
  inputs[0] = viewed_alike(editor, inputs[0], source, other);
  return editor.build().add(view.op, inputs, view.attrs);
}

// The scale of each of the product's columns, or of all, if it does not change along the sum.
std::optional<Tensor> column_scales(const Editor& editor, const Node& product, const Node& decoding) {
  const Tensor* scales = editor.constant(decoding.inputs[kCodeScales]);
  if (!scales || scales->shape()[1] != 1 || decoding.int_attr("bits", 0) > 8) return std::nullopt;
  if (scales->count() == 1) return *scales;
  const Shape& shape = editor.shape(product.inputs[1]);
  const Node* view = editor.producer(product.inputs[1]);
  const bool is_direct = view->inputs[0] == decoding.outputs[0];
  const bool has_columns = product.op == "mat_mul"
                               ? view->op == "transpose" && permutation_of(editor.view(*view))[0] == 1
                               : view->op == "reshape" && shape[0] == scales->count();
  return is_direct && has_columns ? std::optional(*scales) : std::nullopt;
}

void hoist(Editor& editor, const Node& node) {
  if (!is_among(node.op, {"conv2d", "conv", "mat_mul"}) ||
      editor.type(node.outputs[0]).dtype != DType::float32)
    return;
  const ProducerOf producer = [&](const std::string& value) { return editor.producer(value); };
  const std::string scaled = before_views(node.inputs[0], producer);
  const std::string decoded = before_views(node.inputs[1], producer);
  const Node* scaling = editor.producer(scaled, "mul");
  const Node* decoding = editor.producer(decoded, "dequantize");
  const Tensor* unit = scaling ? editor.constant(scaling->inputs[1]) : nullptr;
  if (!unit || unit->count() != 1 || !decoding ||
      !as_byte_steps(scaling->inputs[0], editor.graph(), producer) ||
      editor.shape(scaled) != editor.shape(scaling->inputs[0]))
    return;
  const std::optional<Tensor> scales = column_scales(editor, node, *decoding);
  if (!scales) return;
  std::vector<double> units = scales->to_doubles();
  for (double& own : units) own *= unit->get_double(0);
  if (!std::ranges::all_of(units,
                           [](double own) { return own == 0 || std::isnormal(static_cast<float>(own)); }))
    return;

  Builder& build = editor.build();
  Names parts = decoding->inputs;
  parts[kCodeScales] = build.constant(Tensor::from_doubles({DType::float32, {1, 1}}, {1}));
  const Names operands{
      viewed_alike(editor, node.inputs[0], scaled, scaling->inputs[0]),
      viewed_alike(editor, node.inputs[1], decoded, build.add("dequantize", parts, decoding->attrs))};
  Shape column(node.op == "mat_mul" ? 1 : editor.shape(node.outputs[0]).size() - 1, 1);
  column[0] = std::ssize(units);
  std::string result =
      build.add("mul", {build.add(node.op, operands, node.attrs),
                        build.constant(Tensor::from_doubles({DType::float32, column}, units))});
  column[0] = node.has_input(2) ? editor.type(node.inputs[2]).count() : 0;
  if (node.has_input(2)) result = build.add("add", {result, build.reshape(node.inputs[2], column)});
  editor.replace(node, result, "multiplies whole numbers");
}

}  // namespace

void hoist_units(Editor& editor) { editor.sweep(hoist); }

}  // namespace vkfuse::passes
