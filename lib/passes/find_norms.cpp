// Puts RMS norm and layer norm back together, in three steps:
//   x / sqrt(mean(x^2) + epsilon)  = rms_normalization(x)
//   rms_normalization(x - mean(x)) = layer_normalization(x)
//   a constant factor or term that follows joins the norm's own.

#include <algorithm>

#include "graph/geometry.hpp"
#include "passes/algebra.hpp"
#include "passes/constants.hpp"
#include "passes/passes.hpp"

namespace vkfuse::passes {
namespace {

using Axes = std::vector<size_t>;

struct Power {
  std::string base;
  double exponent = 1;
};

// Looks through roots, reciprocals and powers.
Power as_power(const Editor& editor, Power power) {
  for (int depth = 0; depth < 2; ++depth) {
    const Node* node = editor.producer(power.base);
    if (!node) break;
    if (node->op == "sqrt" || node->op == "reciprocal") {
      power = {node->inputs[0], power.exponent * (node->op == "sqrt" ? 0.5 : -1)};
    } else if (node->op == "div" && scalar_of(editor, node->inputs[0]) == 1) {
      power = {node->inputs[1], -power.exponent};
    } else if (const auto number = node->op == "pow" ? scalar_of(editor, node->inputs[1]) : std::nullopt) {
      power = {node->inputs[0], power.exponent * *number};
    }
  }
  return power;
}

// The reduce_mean that gives `value`, if that broadcasts back along just the axes that were reduced.
const Node* mean_behind(const Editor& editor, const std::string& value) {
  const Node* reshape = editor.producer(value, "reshape");
  const Node* mean = editor.producer(reshape ? reshape->inputs[0] : value, "reduce_mean");
  if (!mean) return nullptr;
  Shape kept = editor.shape(mean->inputs[0]);
  for (const size_t axis : reduced_axes(editor.view(*mean))) kept[axis] = 1;
  return editor.shape(value) == kept ? mean : nullptr;
}

// The mean that `value` subtracts from the mean's own input, along these axes.
const Node* centring_mean(const Editor& editor, const std::string& value, const Axes& axes) {
  const Node* sub = editor.producer(value, "sub");
  const Node* mean = sub ? mean_behind(editor, sub->inputs[1]) : nullptr;
  return mean && mean->inputs[0] == sub->inputs[0] && reduced_axes(editor.view(*mean)) == axes ? mean
                                                                                               : nullptr;
}

// The norms work on trailing axes, so others are moved there and back.
std::string add_norm(Builder& build, std::string_view op, const std::string& x, const Axes& axes,
                     double epsilon) {
  const TensorType type = build.type(x);
  Ints order;
  Shape normalized;
  for (size_t axis = 0; axis < type.rank(); ++axis) {
    if (!std::binary_search(axes.begin(), axes.end(), axis)) order.push_back(static_cast<int64_t>(axis));
  }
  const auto first_axis = static_cast<int64_t>(order.size());
  for (const size_t axis : axes) {
    order.push_back(static_cast<int64_t>(axis));
    normalized.push_back(type.shape[axis]);
  }
  Ints back(order.size());
  for (size_t i = 0; i < order.size(); ++i) back[order[i]] = static_cast<int64_t>(i);
  const Tensor ones = compute("copy", {Tensor::scalar(type.dtype, 1)}, {{"shape", normalized}});
  const Attrs attrs{{"axis", first_axis}, {"epsilon", epsilon}};
  return build.transpose(build.add(op, {build.transpose(x, order), build.constant(ones)}, attrs), back);
}

// Tries the node as x * factor.
bool find_norm(Editor& editor, const Node& node, const std::string& x, const Power& factor) {
  if (factor.exponent != -0.5) return false;
  const Node* sum = editor.producer(factor.base);
  const Affine variance = (sum ? affine_step(editor, *sum) : std::nullopt).value_or(Affine{factor.base});
  const Node* mean =
      variance.scale == 1 && variance.shift >= 0 ? mean_behind(editor, variance.base) : nullptr;
  if (!mean || as_cubic(editor, mean->inputs[0], x) != Cubic{0, 0, 1}) return false;
  const TensorType& type = editor.type(x);
  const Axes axes = reduced_axes(editor.view(*mean));
  if (axes.empty() || type.count() == 0 || !is_float(type.dtype)) return false;
  if (editor.type(node.outputs[0]) != type || editor.type(mean->inputs[0]) != type) return false;
  const Node* centre = centring_mean(editor, x, axes);
  const std::string op = centre ? "layer_normalization" : "rms_normalization";
  editor.replace(node, add_norm(editor.build(), op, centre ? centre->inputs[0] : x, axes, variance.shift),
                 "ends a " + op);
  return true;
}

// norm(x, s, b) * c = norm(x, s * c, b * c), and norm(x, s, b) + c = norm(x, s, b + c).
bool join_norm(Editor& editor, const Node& node, const std::string& value, const std::string& other) {
  const Node* norm = editor.producer(value);
  const Tensor* constant = editor.constant(other);
  if (!norm || !constant) return false;
  if (norm->op != "layer_normalization" && (norm->op != "rms_normalization" || node.op != "mul"))
    return false;
  const Shape& shape = editor.shape(value);
  const Axes axes = reduced_axes(editor.view(*norm));
  if (norm->outputs.size() > 1 || editor.is_shared(value) || axes.empty() ||
      !varies_only_along(constant->shape(), shape, axes.front(), axes.back())) {
    return false;
  }
  const Shape normalized(shape.begin() + static_cast<ptrdiff_t>(axes.front()), shape.end());
  std::vector<Tensor> parameters{Tensor::scalar(constant->dtype(), 1), Tensor::scalar(constant->dtype(), 0)};
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (!norm->has_input(i + 1)) continue;
    const Tensor* given = editor.constant(norm->inputs[i + 1]);
    if (!given || given->dtype() != constant->dtype() ||
        !varies_only_along(given->shape(), shape, axes.front(), axes.back())) {
      return false;
    }
    parameters[i] = *given;
  }
  if (node.op == "add" && !may_join_terms(parameters[1], *constant)) return false;
  if (node.op == "mul") parameters[0] = compute("mul", {parameters[0], *constant});
  parameters[1] = compute(node.op, {parameters[1], *constant});
  if (!is_moderate(largest_magnitude(parameters[0])) || largest_magnitude(parameters[1]) > kLargestHalf)
    return false;
  if (node.op == "mul" && !norm->has_input(2)) parameters.pop_back();

  Builder& build = editor.build();
  Shape padded(axes.front(), 1);
  padded.insert(padded.end(), normalized.begin(), normalized.end());
  Names inputs{norm->inputs[0]};
  for (const Tensor& parameter : parameters) {
    inputs.push_back(build.constant(compute("copy", {parameter}, {{"shape", padded}}).reshaped(normalized)));
  }
  editor.replace(node, build.add(norm->op, inputs, norm->attrs), "joined the " + norm->op + " before it");
  return true;
}

void visit_norm(Editor& editor, const Node& node) {
  if (node.op == "div") find_norm(editor, node, node.inputs[0], as_power(editor, {node.inputs[1], -1}));
  if (node.op != "mul" && node.op != "add") return;
  for (size_t side = 0; side < 2; ++side) {
    const std::string& value = node.inputs[side];
    const std::string& other = node.inputs[1 - side];
    if (join_norm(editor, node, value, other)) return;
    if (node.op == "mul" && find_norm(editor, node, value, as_power(editor, {other, 1}))) return;
  }
}

}  // namespace

void find_norms(Editor& editor) { editor.sweep(visit_norm); }

}  // namespace vkfuse::passes
