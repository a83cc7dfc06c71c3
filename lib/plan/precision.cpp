#include "plan/precision.hpp"

#include <algorithm>
#include <cmath>

#include "graph/encoding.hpp"
#include "graph/schema.hpp"
#include "graph/whole_numbers.hpp"

namespace vkfuse {
namespace {

// From here on a float rounds to a half's infinity.
constexpr float kHalfOverflow = 65520;
// Weights that are all below this would be subnormal halves, with few digits.
constexpr double kLeastWeights = 0x1p-12;
// A half's least step is under 1% of this.
constexpr double kTiny = 5e-6;
// So close to the inputs, a value still has their arbitrary scale: a spectrum, an angle or a coordinate.
constexpr int kShallow = 2;
// A norm joins its product only if it reads halves, which saves a dispatch on a small row too.
constexpr int64_t kNormFactor = 4;
// A table is read in small part, so only its memory counts.
constexpr int64_t kTableFactor = 64;

// An attention's mask is added in fp32, and never reaches its result.
Names operands_of(const Node& node) {
  Names operands = data_inputs(node);
  if (node.op == "attention") operands.resize(3);
  return operands;
}

}  // namespace

PrecisionPlan::PrecisionPlan(const Graph& graph, const ValueBounds& bounds, const ValueFacts& facts,
                             Precision precision, const Promotions& promoted, int64_t least_halves)
    : graph_(&graph), bounds_(&bounds), facts_(&facts), precision_(precision), least_halves_(least_halves) {
  if (precision == Precision::fp32) return;
  for (const auto& [name, magnitude] : facts.magnitudes) {
    // A half holds the infinity that fills a mask.
    const Tensor& constant = *graph.constant(name);
    const bool is_fill = constant.count() == 1 && !std::isfinite(constant.get_double(0));
    values_[name].wide = magnitude > kLargestHalf && !is_fill ? Reach::onward : Reach::none;
  }
  for (const auto& [name, reach] : promoted) values_[name].wide = std::max(values_[name].wide, reach);
  for (const Node& node : graph.nodes) {
    for (const Node& inner : node.body) look_forward(inner, node.keep_fp32 || inner.keep_fp32);
    if (node.body.empty()) look_forward(node, node.keep_fp32);
  }
  for (const std::string& output : graph.outputs) values_[output].is_read_whole = true;
  const std::vector<const Node*> nodes = flattened(graph.nodes);
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) look_back(**node);
}

const PrecisionPlan::Value& PrecisionPlan::of(const std::string& value) const {
  static const Value plain;
  const auto found = values_.find(value);
  return found == values_.end() ? plain : found->second;
}

void PrecisionPlan::look_forward(const Node& node, bool keep_fp32) {
  if (!node.has_output(0)) return;
  const TensorType& type = graph_->type_of(node.outputs[0]);
  Value& result = values_[node.outputs[0]];
  result.is_kept = keep_fp32;
  result.is_statistic = has_trait(node, trait::kReduces);
  const bool is_anchor = schema_of(node.op).kind == OpKind::anchor;
  for (const std::string& input : data_inputs(node)) {
    result.depth = std::max(result.depth, of(input).depth + (has_trait(node, trait::kMultiplies) ? 1 : 0));
    if (!is_anchor && of(input).is_statistic && graph_->type_of(input).count() == type.count())
      result.is_statistic = true;
  }
  if (is_float(type.dtype)) result.wide = std::max(result.wide, reach_of(node));
}

Reach PrecisionPlan::reach_of(const Node& node) const {
  const auto onward_if = [](bool wide) { return wide ? Reach::onward : Reach::none; };
  if (has_trait(node, trait::kGrows | trait::kCompresses)) return onward_if(has_trait(node, trait::kGrows));
  if (node.op == "copy" && !is_among(name_of(graph_->type_of(node.inputs[0]).dtype),
                                     {"float32", "float16", "bfloat16", "int8", "uint8", "bool"}))
    return onward_if(limit_of(node.outputs[0]).has_value());
  if (const auto scale = facts_->magnitudes.find(node.op == "dequantize" ? node.inputs[kCodeScales] : "");
      scale != facts_->magnitudes.end()) {
    const double largest = scale->second * std::exp2(node.int_attr("bits", 0));
    return largest > kLargestHalf || largest < 4 * kLeastWeights ? Reach::to_next_product : Reach::none;
  }
  if (node.op == "mul" && node.inputs[0] == node.inputs[1]) return Reach::onward;
  // Dividing by something large is how a model normalizes.
  if (node.op == "div") return of(node.inputs[1]).wide == Reach::none ? of(node.inputs[0]).wide : Reach::none;
  if (node.op == "pow") {
    const Tensor* exponent = graph_->constant(node.inputs[1]);
    return onward_if(!exponent || exponent->count() != 1 || exponent->get_double(0) >= 1);
  }
  if (!limit_of(node.outputs[0])) return Reach::none;
  Reach reach = Reach::none;
  for (const std::string& operand : operands_of(node)) reach = std::max(reach, of(operand).wide);
  return reach == Reach::to_next_product && has_trait(node, trait::kMultiplies) ? Reach::none : reach;
}

PrecisionPlan::Need PrecisionPlan::own_need(const Node& node, const std::string& input) const {
  if (!is_float(graph_->type_of(input).dtype)) return Need::none;
  const bool gives_floats = is_float(graph_->type_of(node.outputs[0]).dtype);
  if (has_trait(node, trait::kPeriodic | trait::kWhole | trait::kJumps) ||
      (node.op == "copy" && !gives_floats))
    return Need::exact;
  if (has_trait(node, trait::kSteepAtZero) && input == node.inputs.back()) {
    const Ends ends = bounds_->of(input);
    if (ends.low < kTiny && ends.high > -kTiny) return Need::exact;
  }
  return !gives_floats || of(node.outputs[0]).is_kept ? Need::stored : Need::none;
}

void PrecisionPlan::look_back(const Node& node) {
  if (!node.has_output(0)) return;
  const Value result = of(node.outputs[0]);
  const OpKind kind = schema_of(node.op).kind;
  const Need passed = kind != OpKind::anchor || is_exact(node.outputs[0]) ? result.need : Need::none;
  for (const std::string& input : data_inputs(node))
    values_[input].need = std::max({of(input).need, passed, own_need(node, input)});
  const bool rounds = has_trait(node, trait::kMultiplies) && node.op != "attention" && takes_halves(node);
  const bool only_moves =
      has_trait(node, trait::kRearranges) && node.op != "copy" && !result.is_read_whole && result.is_reread;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (i > 1 || (!rounds && !only_moves)) values_[node.inputs[i]].is_read_whole = true;
  }
  for (const std::string& input : operands_of(node)) {
    Value& operand = values_[input];
    if (result.is_reread || has_trait(node, trait::kMultiplies | trait::kPools | trait::kResamples))
      operand.is_reread = true;
    if (input == node.inputs[0] && has_trait(node, trait::kNormalizesTail)) operand.is_normalized = true;
    if (node.op == "layer_normalization" ||
        (result.is_centred && (kind == OpKind::view || node.op == "copy")))
      operand.is_centred = true;
  }
}

bool PrecisionPlan::is_exact(const std::string& value) const {
  return of(value).need == Need::exact && of(value).depth <= kShallow;
}

bool PrecisionPlan::is_large(const std::string& value) const {
  return graph_->type_of(value).count() * (of(value).is_normalized ? kNormFactor : 1) >= least_halves_;
}

bool PrecisionPlan::fits_halves(const std::string& operand) const {
  const auto magnitude = facts_->magnitudes.find(operand);
  const bool is_faint =
      magnitude != facts_->magnitudes.end() && magnitude->second > 0 && magnitude->second < kLeastWeights;
  return of(operand).wide == Reach::none && !is_faint;
}

Storage PrecisionPlan::storage_of(const std::string& value) const {
  const TensorType& type = graph_->type_of(value);
  if (is_worth_keeping_in_bytes(type)) return Storage::i8;
  const Value& known = of(value);
  // Rounding it once is cheaper than in each load.
  const bool is_rounded_anyway = !known.is_read_whole;
  const bool pays = precision_ == Precision::fp16 && is_float(type.dtype) && known.is_reread &&
                    (is_large(value) || is_rounded_anyway);
  const bool suffices = known.wide == Reach::none && known.need == Need::none &&
                        (!known.is_statistic || is_rounded_anyway) && !known.is_kept;
  return pays && suffices ? Storage::f16 : word_storage(type.dtype);
}

bool PrecisionPlan::takes_halves(const Node& anchor) const {
  const std::string& result = anchor.outputs[0];
  if (facts_->whole_products.contains(result)) return true;
  if (precision_ == Precision::fp32 || of(result).is_kept || is_exact(result)) return false;
  const Names operands = operands_of(anchor);
  const auto pays = [&](const std::string& value) { return is_large(value); };
  // A bias is added in fp32, however faint it is.
  const auto suffices = [&](const std::string& value) {
    return value == operands.back() && operands.size() == 3 ? of(value).wide == Reach::none
                                                            : fits_halves(value);
  };
  return (is_large(result) || std::ranges::any_of(operands, pays)) && std::ranges::all_of(operands, suffices);
}

bool PrecisionPlan::reads_halves(const Node& gather) const {
  const TensorType& table = graph_->type_of(gather.inputs[0]);
  const Value& rows = of(gather.outputs[0]);
  return precision_ == Precision::fp16 && is_float(table.dtype) &&
         table.count() >= kTableFactor * least_halves_ && fits_halves(gather.inputs[0]) && rows.is_reread &&
         rows.need == Need::none && !rows.is_kept;
}

std::optional<float> PrecisionPlan::limit_of(const std::string& value) const {
  const float limit = of(value).is_centred ? kLargestHalf / 2 : kHalfOverflow;
  const Ends ends = bounds_->of(value);
  return ends.low > -limit && ends.high < limit ? std::nullopt : std::optional(limit);
}

}  // namespace vkfuse
