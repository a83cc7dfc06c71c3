// Puts hardsigmoid, hardswish, swish and GELU back together where an exporter has taken them apart.

#include <cmath>
#include <numbers>

#include "passes/algebra.hpp"
#include "passes/passes.hpp"

namespace vkfuse::passes {
namespace {

struct Activation {
  std::string op;
  Attrs attrs;
};

// x * (scale * function(argument(x)) + shift)
struct Gate {
  const Node* function;
  Cubic argument;
  double scale;
  double shift;
};

// A clamp to [0, h] is h times a hardsigmoid. Both become a clamp to [0, 1].
bool to_unit_clamp(Gate& gate) {
  const Node& function = *gate.function;
  if (function.op == "hardsigmoid") {
    for (double& term : gate.argument) term *= function.float_attr("alpha", 0.2);
    gate.argument[0] += function.float_attr("beta", 0.5);
    return true;
  }
  if (function.op != "clamp") return false;
  const Bounds bounds = bounds_of(function);
  if (bounds.low != 0 || bounds.high == 0 || !std::isfinite(bounds.high)) return false;
  for (double& term : gate.argument) term /= bounds.high;
  gate.scale *= bounds.high;
  return true;
}

std::optional<Activation> gated_activation(Gate gate, DType dtype) {
  const auto is = [&](double scale, double shift, const Cubic& argument) {
    for (size_t i = 0; i < argument.size(); ++i) {
      if (!is_close(gate.argument[i], argument[i], dtype)) return false;
    }
    return is_close(gate.scale, scale, dtype) && is_close(gate.shift, shift, dtype);
  };
  const double root = std::sqrt(2 / std::numbers::pi);
  const double slope = gate.argument[1];
  const std::string& op = gate.function->op;
  if (op == "erf" && is(0.5, 0.5, {0, 1 / std::numbers::sqrt2})) return Activation{"gelu"};
  if (op == "tanh" && is(0.5, 0.5, {0, root, 0, 0.044715 * root})) {
    return Activation{"gelu", {{"approximate", std::string("tanh")}}};
  }
  if (op == "sigmoid" && is(1, 0, {0, slope})) {
    return Activation{"swish", slope == 1 ? Attrs{} : Attrs{{"alpha", slope}}};
  }
  if (to_unit_clamp(gate) && is(1, 0, {0.5, 1.0 / 6})) return Activation{"hardswish"};
  return std::nullopt;
}

bool find_gated(Editor& editor, const Node& node) {
  const Product product = as_product(editor, node);
  if (product.factors.size() != 2) return false;
  const TensorType& type = editor.type(node.outputs[0]);
  for (size_t side = 0; side < 2; ++side) {
    const std::string& x = product.factors[side];
    const Affine outer = as_affine(editor, product.factors[1 - side]);
    const Node* function = editor.producer(outer.base);
    if (!function || function->inputs.size() != 1 || editor.type(x) != type) continue;
    const std::optional<Cubic> argument = as_cubic(editor, function->inputs[0], x);
    if (!argument) continue;
    const Gate gate{function, *argument, product.coefficient * outer.scale,
                    product.coefficient * outer.shift};
    if (const std::optional<Activation> found = gated_activation(gate, type.dtype)) {
      editor.replace(node, editor.build().add(found->op, {x}, found->attrs), "ends a " + found->op);
      return true;
    }
  }
  return false;
}

// clamp(a * x + b, 0, h) / h = hardsigmoid(x, a / h, b / h)
void find_hardsigmoid(Editor& editor, const Node& node) {
  const std::optional<Affine> outer =
      node.op == "clamp" ? Affine{node.outputs[0]} : affine_step(editor, node);
  const Node* clamp = outer && outer->shift == 0 ? editor.producer(outer->base, "clamp") : nullptr;
  if (!clamp) return;
  const Affine inner = as_affine(editor, clamp->inputs[0]);
  Gate gate{clamp, {inner.shift, inner.scale}, outer->scale, 0};
  if (inner.shift == 0 || !to_unit_clamp(gate) || !is_close(gate.scale, 1, editor.type(inner.base).dtype))
    return;
  const Attrs attrs{{"alpha", gate.argument[1]}, {"beta", gate.argument[0]}};
  editor.replace(node, editor.build().add("hardsigmoid", {inner.base}, attrs), "ends a hardsigmoid");
}

void find_activation(Editor& editor, const Node& node) {
  if (node.op != "mul" && node.op != "div" && node.op != "clamp") return;
  if (!is_float(editor.type(node.outputs[0]).dtype)) return;
  if (!find_gated(editor, node)) find_hardsigmoid(editor, node);
}

}  // namespace

void find_activations(Editor& editor) { editor.sweep(find_activation); }

}  // namespace vkfuse::passes
