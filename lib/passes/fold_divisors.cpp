// A product of whole numbers that is scaled, shifted and quantized takes the quantizer's divisor into its own
// scale and bias, which spares each result an exact division.

#include <cmath>

#include "base/text.hpp"
#include "graph/whole_numbers.hpp"
#include "passes/constants.hpp"
#include "passes/passes.hpp"

namespace vkfuse::passes {
namespace {

// Whether a float holds its products with small whole numbers exactly.
bool is_round(double unit) {
  int exponent = 0;
  const double digits = std::ldexp(std::frexp(unit, &exponent), 16);
  return digits == std::floor(digits);
}

std::optional<Tensor> divided(const Tensor& constant, double divisor) {
  std::vector<double> values = constant.to_doubles();
  for (double& value : values) {
    value /= divisor;
    if (value != 0 && !(std::abs(value) > 0x1p-60 && std::abs(value) < 0x1p60)) return std::nullopt;
  }
  return Tensor::from_doubles(constant.type(), values);
}

void fold_divisor(Editor& editor, const Node& node) {
  if (node.op != "round_div") return;
  const double divisor = scalar_of(editor, node.inputs[1]).value_or(0);
  if (!(divisor > 0) || divisor == 1) return;
  std::string value = node.inputs[0];
  const auto take = [&](std::string_view op) -> const Node* {
    const Node* step = editor.producer(value, op);
    if (!step || editor.is_shared(value) || (op != "clamp" && !editor.constant(step->inputs[1])))
      return nullptr;
    value = step->inputs[0];
    return step;
  };
  const Node* clamp = take("clamp");
  const Node* shift = take("add");
  const Node* scaling = take("mul");
  const Node* product = editor.producer(value);
  const ProducerOf producer = [&](const std::string& name) { return editor.producer(name); };
  if (!scaling || !product || !is_among(product->op, {"conv2d", "conv", "mat_mul"}) ||
      !multiplies_whole_numbers(*product, editor.graph(), producer))
    return;
  // With round units the file's own sums are exact, and so must be its ties. Others are noise in any engine.
  const Tensor& units = *editor.constant(scaling->inputs[1]);
  const std::optional<Tensor> scale = divided(units, divisor);
  const std::optional<Tensor> bias = shift ? divided(*editor.constant(shift->inputs[1]), divisor) : scale;
  if (!scale || !bias || std::ranges::all_of(units.to_doubles(), is_round)) return;

  Builder& build = editor.build();
  value = build.add("mul", {value, build.constant(*scale)});
  if (shift) value = build.add("add", {value, build.constant(*bias)});
  if (clamp) {
    Attrs bounds;
    for (const auto& [name, bound] : clamp->attrs) bounds[name] = clamp->float_attr(name, 0) / divisor;
    value = build.add("clamp", {value}, bounds);
  }
  const std::string one = build.constant(Tensor::from_doubles(editor.type(node.inputs[1]), {1}));
  editor.replace(node, build.add("round_div", {value, one}, node.attrs),
                 "its divisor went into a product's scale");
}

}  // namespace

void fold_divisors(Editor& editor) { editor.sweep(fold_divisor); }

}  // namespace vkfuse::passes
