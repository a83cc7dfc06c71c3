#include "passes/algebra.hpp"

#include <algorithm>
#include <cmath>

#include "passes/constants.hpp"

namespace vkfuse::passes {
namespace {

constexpr int kDeepest = 6;

std::optional<Cubic> multiply(const Cubic& a, const Cubic& b) {
  Cubic product{};
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) {
      if (a[i] == 0 || b[j] == 0) continue;
      if (i + j >= product.size()) return std::nullopt;
      product[i + j] += a[i] * b[j];
    }
  }
  return product;
}

std::optional<Cubic> combine(std::string_view op, Cubic a, const Cubic& b) {
  if (op == "mul") return multiply(a, b);
  if (op == "add" || op == "sub") {
    for (size_t i = 0; i < a.size(); ++i) {
      const double term = op == "add" ? b[i] : -b[i];
      if (a[i] * term < 0) return std::nullopt;
      a[i] += term;
    }
    return a;
  }
  if (b != Cubic{b[0]}) return std::nullopt;
  if (op == "div") return multiply(a, {1 / b[0]});
  if (b[0] != 2 && b[0] != 3) return std::nullopt;
  const std::optional<Cubic> square = multiply(a, a);
  return square && b[0] == 3 ? multiply(*square, a) : square;
}

std::optional<Cubic> cubic_within(const Editor& editor, const std::string& value, const std::string& x,
                                  int depth) {
  if (value == x) return Cubic{0, 1};
  if (const std::optional<double> number = scalar_of(editor, value))
    return is_moderate(*number) ? std::optional(Cubic{*number}) : std::nullopt;
  const Node* node = editor.producer(value);
  static const Names binary = {"add", "sub", "mul", "div", "pow"};
  if (depth == 0 || !node || std::find(binary.begin(), binary.end(), node->op) == binary.end())
    return std::nullopt;
  const std::optional<Cubic> a = cubic_within(editor, node->inputs[0], x, depth - 1);
  if (!a) return std::nullopt;
  const std::optional<Cubic> b = cubic_within(editor, node->inputs[1], x, depth - 1);
  return b ? combine(node->op, *a, *b) : std::nullopt;
}

}  // namespace

Bounds bounds_of(const Node& clamp) {
  const double high = clamp.float_attr("max", Bounds{}.high);
  return {std::min(clamp.float_attr("min", Bounds{}.low), high), high};
}

std::optional<Affine> affine_step(const Editor& editor, const Node& node) {
  if (!has_trait(node, trait::kArithmetic)) return std::nullopt;
  const std::optional<double> right = scalar_of(editor, node.inputs[1]);
  const std::optional<double> number = right ? right : scalar_of(editor, node.inputs[0]);
  if (!number || !std::isfinite(*number)) return std::nullopt;
  const std::string& base = node.inputs[right ? 0 : 1];
  const TensorType& type = editor.type(node.outputs[0]);
  if (!is_float(type.dtype) || editor.type(base) != type) return std::nullopt;
  if (node.op == "add") return Affine{base, 1, *number};
  if (node.op == "sub") return right ? Affine{base, 1, -*number} : Affine{base, -1, *number};
  if (!is_moderate(*number)) return std::nullopt;
  if (node.op == "mul") return Affine{base, *number};
  return right ? std::optional(Affine{base, 1 / *number}) : std::nullopt;
}

Affine as_affine(const Editor& editor, const std::string& value) {
  Affine affine{value};
  for (int depth = 0; depth < kDeepest; ++depth) {
    const Node* node = editor.producer(affine.base);
    const std::optional<Affine> step = node ? affine_step(editor, *node) : std::nullopt;
    if (!step || editor.is_shared(affine.base) || (step->shift != 0 && affine.shift != 0)) break;
    affine = {step->base, affine.scale * step->scale, affine.scale * step->shift + affine.shift};
  }
  return affine;
}

Product as_product(const Editor& editor, const Node& node) {
  Product product;
  Names pending{node.outputs[0]};
  for (int opened = 0; !pending.empty();) {
    const std::string value = std::move(pending.back());
    pending.pop_back();
    const Node* from = editor.producer(value);
    const bool opens = from == &node || (from && opened < kDeepest && !editor.is_shared(value));
    if (const auto step = opens ? affine_step(editor, *from) : std::nullopt; step && step->shift == 0) {
      product.coefficient *= step->scale;
      pending.push_back(step->base);
      ++opened;
    } else if (opens && from->op == "mul") {
      pending.insert(pending.end(), from->inputs.begin(), from->inputs.end());
      ++opened;
    } else {
      product.factors.push_back(value);
    }
  }
  return product;
}

std::optional<Cubic> as_cubic(const Editor& editor, const std::string& value, const std::string& x) {
  return cubic_within(editor, value, x, kDeepest);
}

bool is_moderate(double factor) { return std::abs(factor) >= 0x1p-16 && std::abs(factor) <= 0x1p16; }

bool may_join_terms(const Tensor& first, const Tensor& second) {
  // Beyond this, the sum keeps fewer than half of the second's digits.
  const double widest = first.dtype() == DType::float16 ? 0x1p6 : 0x1p12;
  const Attrs both{{"shape", broadcast_shapes(first.shape(), second.shape())}};
  const std::vector<double> firsts = compute("copy", {first}, both).to_doubles();
  return std::ranges::equal(firsts, compute("copy", {second}, both).to_doubles(), [&](double a, double b) {
    return std::isfinite(a) && std::isfinite(b) && (b == 0 || std::abs(a) <= widest * std::abs(b));
  });
}

bool is_close(double actual, double expected, DType dtype) {
  const double tolerance = dtype == DType::float16 ? 1e-3 : dtype == DType::float32 ? 1e-6 : 1e-14;
  return std::abs(actual - expected) <= tolerance * std::abs(expected);
}

bool regroups_batch(const Editor& editor, const Node& node) {
  if (node.op != "reshape") return false;
  const Shape& from = editor.shape(node.inputs[0]);
  const Shape& to = editor.shape(node.outputs[0]);
  return from.size() >= 2 && to.size() >= 2 && std::equal(from.end() - 2, from.end(), to.end() - 2);
}

}  // namespace vkfuse::passes
