#include "graph_maker.hpp"

#include <cmath>

#include "base/error.hpp"
#include "formats/cut.hpp"
#include "graph/builder.hpp"
#include "reference/compare.hpp"
#include "reference/reference.hpp"

namespace vkfuse {
namespace {

constexpr int64_t kMostElements = 60000;
constexpr double kLargestMagnitude = 2000;  // far from the overflow of a half

// A sum that overflows on its way depends on its order, in every engine.
bool may_overflow(const Node& node, const std::vector<const Tensor*>& operands) {
  if (schema_of(node.op).kind == OpKind::elementwise || schema_of(node.op).kind == OpKind::view) return false;
  double bound = 1;
  for (size_t i = 0; i < std::min<size_t>(operands.size(), 2); ++i)
    bound *= operands[i] ? std::max(range_of(*operands[i]).magnitude(), 1.0) : 1;
  return bound > 1e34 && !node.op.ends_with("softmax");
}

}  // namespace

double GraphMaker::extreme() {
  const double sign = one_of({1, -1});
  if (extremes() == Extremes::not_finite || one_in(3))
    return sign * one_of<double>({NAN, HUGE_VAL, HUGE_VAL, 0});
  return sign * one_of({1e30, 1e30, 1e10, 1e-10, 1e-30, 1e-40});
}

Value GraphMaker::scalar(double value) {
  return constant(
      Tensor::scalar(DType::float32, extremes() != Extremes::none && one_in(16) ? extreme() : value));
}

Tensor GraphMaker::random_tensor(const Shape& shape, double spread, double centre) {
  Tensor tensor({DType::float32, shape});
  for (float& value : tensor.writable_values<float>())
    value = static_cast<float>(centre + spread * signed_unit());
  if (extremes() == Extremes::none || tensor.count() == 0 || !one_in(values_.empty() ? 1 : 6)) return tensor;
  for (int64_t left = between(1, 3); left > 0; --left)
    tensor.set_double(between(0, tensor.count() - 1), extreme());
  return tensor;
}

Value GraphMaker::add_value(const char* prefix, const Tensor& tensor) {
  Value name = prefix + std::to_string(values_.size());
  values_.emplace(name, tensor);
  return name;
}

Value GraphMaker::add_input(const Tensor& tensor) {
  Value name = add_value("x", tensor);
  sample_.graph.inputs.push_back({name, tensor.dtype(), {tensor.shape().begin(), tensor.shape().end()}});
  sample_.inputs.emplace(name, tensor);
  if (tensor.dtype() == DType::float32 && tensor.count() > 0) floats_.push_back(name);
  return name;
}

Value GraphMaker::input(const Shape& shape) { return add_input(random_tensor(shape, 2, 0)); }

Value GraphMaker::exact_input(const Shape& shape) {
  Tensor tensor({DType::float32, shape});
  for (float& value : tensor.writable_values<float>()) value = static_cast<float>(between(-8, 8)) / 4;
  return add_input(tensor);
}

Value GraphMaker::integer_input(const TensorType& type, int64_t least, int64_t most) {
  Tensor tensor(type);
  for (int64_t i = 0; i < tensor.count(); ++i) tensor.set_int(i, between(least, most));
  return add_input(tensor);
}

Value GraphMaker::weights(const Shape& shape, double spread, double centre) {
  return constant(random_tensor(shape, spread, centre));
}

Value GraphMaker::constant(const Tensor& tensor) {
  Value name = add_value("k", tensor);
  sample_.graph.constants.emplace(name, tensor);
  return name;
}

Value GraphMaker::op(const std::string& name, const Names& inputs, const Attrs& attrs) {
  Node node{name, inputs, {"result"}, attrs};
  std::vector<const Tensor*> operands;
  std::vector<const TensorType*> types;
  for (const Value& input : inputs) {
    operands.push_back(input.empty() ? nullptr : &tensor(input));
    types.push_back(input.empty() ? nullptr : &tensor(input).type());
  }
  const int64_t count = output_types(NodeView(node, types, operands))[0].count();
  if (count > kMostElements) invalid("the result has {} elements", count);
  const Tensor result = evaluate_node(node, operands)[0];
  const ValueRange range = range_of(result);
  const bool large = extremes() == Extremes::all
                         ? may_overflow(node, operands)
                         : is_float(result.dtype()) && range.magnitude() > kLargestMagnitude;
  if (large || (range.not_finite > 0 && extremes() == Extremes::none)) invalid("the result is too large");
  node.outputs[0] = add_value("v", result);
  if (result.dtype() == DType::float32 && count > 0) floats_.push_back(node.outputs[0]);
  return sample_.graph.nodes.emplace_back(std::move(node)).outputs[0];
}

Value GraphMaker::reshape(const Value& value, const Shape& to) {
  return shape(value) == to ? value : op("reshape", {value, list(to)});
}

Sample GraphMaker::finish(const Names& outputs) const {
  Sample sample = sample_;
  sample.graph.outputs = outputs;
  return pruned(std::move(sample));
}

Sample pruned(Sample sample) {
  const Names outputs = sample.graph.outputs;
  ModelFile model{std::move(sample.graph)};
  cut_model(model, outputs);
  for (const std::string& name : model.dropped_inputs) sample.inputs.erase(name);
  sample.graph = std::move(model.graph);
  sample.graph.types.clear();
  infer_types(sample.graph);
  return sample;
}

}  // namespace vkfuse
