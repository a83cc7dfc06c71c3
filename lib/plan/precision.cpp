#include "plan/precision.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "base/threads.hpp"
#include "graph/schema.hpp"

namespace vkfuse {
namespace {

bool exceeds_half(const Tensor& constant) {
  if (constant.dtype() != DType::float32) return false;
  const std::span<const float> values = constant.values<float>();
  return std::any_of(values.begin(), values.end(),
                     [](float value) { return std::abs(value) > kLargestHalf; });
}

// An attention's mask is added in fp32, and never reaches its result.
Names operands_of(const Node& node) {
  Names operands = data_inputs(node);
  if (node.op == "attention") operands.resize(3);
  return operands;
}

}  // namespace

PrecisionPlan::PrecisionPlan(const Graph& graph, Precision precision)
    : graph_(&graph), precision_(precision) {
  if (precision == Precision::fp32) return;
  std::vector<std::pair<const std::string*, bool>> constants;
  for (const auto& [name, tensor] : graph.constants) constants.emplace_back(&name, false);
  parallel_for(constants.size(),
               [&](size_t i) { constants[i].second = exceeds_half(*graph.constant(*constants[i].first)); });
  for (const auto& [name, exceeds] : constants) {
    if (exceeds) wide_.insert(*name);
  }
  for (const Node& node : graph.nodes) {
    for (const Node& inner : node.body) classify(inner, node.keep_fp32 || inner.keep_fp32);
    if (node.body.empty()) classify(node, node.keep_fp32);
  }
}

void PrecisionPlan::classify(const Node& node, bool keep_fp32) {
  const std::string& output = node.outputs[0];
  if (output.empty()) return;
  const auto same_sized_statistic = [&](const std::string& input) {
    return statistics_.contains(input) && graph_->type_of(input).count() == graph_->type_of(output).count();
  };
  const bool follows_statistic = schema_of(node.op).kind != OpKind::anchor &&
                                 std::any_of(node.inputs.begin(), node.inputs.end(), same_sized_statistic);
  if (follows_statistic || has_trait(node, trait::kReduces)) statistics_.insert(output);
  if (keep_fp32) kept_.insert(output);
  if (is_float(graph_->type_of(output).dtype) && is_wide(node)) wide_.insert(output);
}

bool PrecisionPlan::is_wide(const Node& node) const {
  const auto wide = [&](const std::string& value) { return wide_.contains(value); };
  if (has_trait(node, trait::kGrows)) return true;
  if (has_trait(node, trait::kCompresses)) return false;
  if (node.op == "copy" &&
      is_among(name_of(graph_->type_of(node.inputs[0]).dtype), {"int32", "int64", "float64"}))
    return true;
  if (node.op == "mul" && node.inputs[0] == node.inputs[1]) return true;
  // Dividing by something large is how a model normalizes.
  if (node.op == "div") return wide(node.inputs[0]) && !wide(node.inputs[1]);
  if (node.op == "pow") {
    const Tensor* exponent = graph_->constant(node.inputs[1]);
    return !exponent || exponent->count() != 1 || exponent->get_double(0) >= 1;
  }
  if (node.op == "clamp" &&
      std::max(-node.float_attr("min", -HUGE_VAL), node.float_attr("max", HUGE_VAL)) <= kLargestHalf) {
    return false;
  }
  const Names operands = operands_of(node);
  return std::any_of(operands.begin(), operands.end(), wide);
}

Storage PrecisionPlan::storage_of(const std::string& value) const {
  const DType dtype = graph_->type_of(value).dtype;
  const bool half = precision_ == Precision::fp16 && is_float(dtype) && !wide_.contains(value) &&
                    !statistics_.contains(value) && !kept_.contains(value);
  return half ? Storage::f16 : word_storage(dtype);
}

bool PrecisionPlan::takes_halves(const Node& anchor) const {
  const Names operands = operands_of(anchor);
  return precision_ == Precision::fp16 && !kept_.contains(anchor.outputs[0]) &&
         std::none_of(operands.begin(), operands.end(),
                      [&](const std::string& value) { return wide_.contains(value); });
}

}  // namespace vkfuse
