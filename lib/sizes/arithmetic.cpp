// Shape arithmetic: small values whose elements are expressions of the sizes.

#include <numeric>

#include "base/text.hpp"
#include "reference/reference.hpp"
#include "sizes/tracer.hpp"

namespace vkfuse::sizes {
namespace {

// Each element of the result is one of the operands', so the node is run on their numbers.
bool move_elements(Tracer& tracer, const Node& node) {
  Sizes pool;
  std::vector<Tensor> operands(node.inputs.size());
  std::vector<const Tensor*> given;
  DType dtype = DType::int64;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const std::string& input = node.inputs[i];
    const bool moves = node.op == "concat" || (node.op == "where" ? i > 0 : i == 0);
    given.push_back(moves ? &operands[i] : tracer.constant(input));
    if (!moves && !given.back() && node.has_input(i)) return false;
    if (!moves) continue;
    const std::optional<Sizes> elements = tracer.elements(input);
    if (!elements) return false;
    Ints numbers(elements->size());
    std::iota(numbers.begin(), numbers.end(), std::ssize(pool));
    operands[i] = Tensor::from_ints({DType::int64, shape_at(tracer.dims(input), {})}, numbers);
    pool.insert(pool.end(), elements->begin(), elements->end());
    dtype = tracer.dtype(input);
  }
  const std::vector<Tensor> results = evaluate_node(node, given);
  for (size_t i = 0; i < results.size(); ++i) {
    Sizes picked;
    for (const int64_t number : results[i].to_ints()) picked.push_back(pool.at(number));
    if (node.has_output(i)) tracer.define(node.outputs[i], {dtype, results[i].shape()}, picked);
  }
  return true;
}

// Integers divide toward zero.
std::optional<Size> quotient(Tracer& tracer, const Size& a, const Size& b, bool exactly) {
  if (!tracer.at_least(b, 1)) return std::nullopt;
  const Size whole = tracer.at_least(a, 0) ? a / b : 0 - (0 - a) / b;
  return !exactly || whole * b == a ? std::optional(whole) : std::nullopt;
}

std::optional<Size> apply(Tracer& tracer, const Node& node, const Sizes& v, bool of_floats) {
  const std::string& op = node.op;
  if (is_among(op, {"floor", "ceil", "round"})) return v[0];
  if (op == "neg") return 0 - v[0];
  if (op == "abs") return tracer.max(v[0], 0 - v[0]);
  if (v.size() != 2) return std::nullopt;
  if (op == "add") return v[0] + v[1];
  if (op == "sub") return v[0] - v[1];
  if (op == "mul") return v[0] * v[1];
  if (op == "div") return quotient(tracer, v[0], v[1], of_floats);
  if (op == "mod" && tracer.at_least(v[0], 0) && tracer.at_least(v[1], 1)) return v[0] - v[0] / v[1] * v[1];
  if (op == "and") return v[0] * v[1];
  if (op == "min") return tracer.min(v[0], v[1]);
  if (op == "max") return tracer.max(v[0], v[1]);
  if (op == "equal") return tracer.is_zero(v[0] - v[1]);
  if (is_among(op, {"less", "greater_or_equal"})) return tracer.at_least(v[0], v[1]) != (op == "less");
  if (is_among(op, {"greater", "less_or_equal"})) return tracer.at_least(v[1], v[0]) != (op == "greater");
  return std::nullopt;
}

bool compute_elements(Tracer& tracer, const Node& node) {
  std::vector<Sizes> operands;
  Shape shape;
  for (const std::string& input : node.inputs) {
    const std::optional<Sizes> elements = tracer.elements(input);
    if (!elements || tracer.dtype(input) != tracer.dtype(node.inputs[0])) return false;
    operands.push_back(*elements);
    shape = broadcast_shapes(shape, shape_at(tracer.dims(input), {}));
  }
  const auto count = static_cast<size_t>(element_count(shape));
  DType dtype = tracer.dtype(node.inputs[0]);
  if (node.op == "copy" && !node.has_attr("shape")) {
    tracer.define(node.outputs[0], {parse_dtype(node.string_attr("dtype", name_of(dtype))), shape},
                  operands[0]);
    return true;
  }
  Sizes results;
  for (size_t i = 0; i < count; ++i) {
    Sizes values;
    for (const Sizes& operand : operands) {
      if (operand.size() != 1 && operand.size() != count) return false;
      values.push_back(operand[i % operand.size()]);
    }
    const std::optional<Size> result = apply(tracer, node, values, is_float(dtype));
    if (!result) return false;
    results.push_back(*result);
  }
  if (count == 0) return false;
  if (is_among(node.op, {"equal", "less", "less_or_equal", "greater", "greater_or_equal"}))
    dtype = DType::boolean;
  tracer.define(node.outputs[0], {dtype, shape}, results);
  return true;
}

}  // namespace

bool trace_arithmetic(Tracer& tracer, const Node& node) {
  if (node.op == "shape") {
    const Sizes dims = tracer.dims(node.inputs[0]);
    const auto bound = [&, rank = std::ssize(dims)](std::string_view key, int64_t fallback) {
      const int64_t axis = node.int_attr(key, fallback);
      return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
    };
    const int64_t begin = bound("start", 0);
    const int64_t end = std::max(begin, bound("end", std::ssize(dims)));
    tracer.define(node.outputs[0], {DType::int64, {end - begin}}, {dims.begin() + begin, dims.begin() + end});
    return true;
  }
  if (node.op == "size") {
    tracer.define(node.outputs[0], {DType::int64, {}}, {product(tracer.dims(node.inputs[0]))});
    return true;
  }
  if (node.op == "cast_like" && tracer.elements(node.inputs[0])) {
    const Attrs attrs{{"dtype", std::string(name_of(tracer.dtype(node.inputs[1])))}};
    return compute_elements(tracer, {"copy", {node.inputs[0]}, node.outputs, attrs});
  }
  if (node.op == "reduce_prod" && tracer.dims(node.inputs[0]).size() == 1 &&
      node.int_attr("noop_with_empty_axes", 0) == 0) {
    const std::optional<Sizes> factors = tracer.elements(node.inputs[0]);
    if (factors)
      tracer.define(node.outputs[0],
                    {tracer.dtype(node.inputs[0]), Shape(node.int_attr("keepdims", 1) != 0 ? 1 : 0, 1)},
                    {product(*factors)});
    return factors.has_value();
  }
  if (is_among(node.op, {"concat", "flatten", "gather", "identity", "reshape", "slice", "split", "squeeze",
                         "transpose", "unsqueeze", "where"}))
    return move_elements(tracer, node);
  return schema_of(node.op).kind == OpKind::elementwise && compute_elements(tracer, node);
}

}  // namespace vkfuse::sizes
