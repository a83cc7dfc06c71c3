#include "graph/bounds.hpp"

#include <algorithm>
#include <numeric>

#include "base/text.hpp"
#include "graph/schema.hpp"

namespace vkfuse {
namespace {

// Larger constants of floats are weights, which are not worth reading.
constexpr int64_t kMostScannedFloats = 4096;

Ends hull(const Ends& a, const Ends& b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

Ends ends_of(DType dtype) { return {lowest_of(dtype), highest_of(dtype)}; }

// As a result of this type holds them: floats round, and integers that leave their range wrap.
Ends stored_as(DType dtype, const Ends& ends) {
  const Ends all = ends_of(dtype);
  if (!ends.within(all.low, all.high) || dtype == DType::boolean) return all;
  if (!is_float(dtype)) return {std::trunc(ends.low), std::trunc(ends.high)};
  const auto rounded = [&](double end) {
    if (dtype == DType::float32) return static_cast<double>(static_cast<float>(end));
    return dtype == DType::float64 ? end : Tensor::scalar(dtype, end).get_double(0);
  };
  return {rounded(ends.low), rounded(ends.high)};
}

// Of a function that is monotonic in each operand. It passes over the NaN of 0 * infinity.
template <typename Function>
Ends over_corners(const Ends& a, const Ends& b, Function function) {
  Ends ends{HUGE_VAL, -HUGE_VAL};
  for (const double x : {a.low, a.high}) {
    for (const double y : {b.low, b.high}) {
      const double corner = std::isnan(function(x, y)) ? 0 : function(x, y);
      ends = hull(ends, {corner, corner});
    }
  }
  return ends;
}

Ends magnitudes(const Ends& x) { return {std::max({x.low, -x.high, 0.0}), std::max(-x.low, x.high)}; }

// `x` and `y` are the last two operands, or both the only one.
Ends elementwise_ends(const Node& node, bool of_integers, const Ends& x, const Ends& y) {
  const std::string& op = node.op;
  if (op == "copy") return x;
  if (op == "where") return hull(x, y);
  if (op == "add") return {x.low + y.low, x.high + y.high};
  if (op == "sub") return {x.low - y.high, x.high - y.low};
  if (op == "mul" && node.inputs[0] == node.inputs[1])
    return over_corners(magnitudes(x), magnitudes(x), std::multiplies());
  if (op == "mul") return over_corners(x, y, std::multiplies());
  if (op == "div" && (y.low > 0 || y.high < 0)) return over_corners(x, y, std::divides());
  if (op == "pow" && y.within(2, 2)) return over_corners(magnitudes(x), magnitudes(x), std::multiplies());
  if (op == "mod" && y.low > 0)
    return {node.int_attr("fmod", 0) != 0 && x.low < 0 ? -y.high : 0, y.high - (of_integers ? 1 : 0)};
  if (op == "max") return {std::max(x.low, y.low), std::max(x.high, y.high)};
  if (op == "min") return {std::min(x.low, y.low), std::min(x.high, y.high)};
  if (op == "abs") return magnitudes(x);
  if (op == "neg") return {-x.high, -x.low};
  if (op == "exp") return {std::exp(x.low), std::exp(x.high)};
  if (op == "sqrt") return {std::sqrt(std::max(x.low, 0.0)), std::sqrt(std::max(x.high, 0.0))};
  if (op == "floor" || op == "ceil" || op == "round") return {std::floor(x.low), std::ceil(x.high)};
  if (op == "round_div") return {node.float_attr("min", -HUGE_VAL), node.float_attr("max", HUGE_VAL)};
  if (op != "clamp") return schema_of(op).formula.ends;
  const auto held = [&](double end) {
    return std::min(std::max(end, node.float_attr("min", -HUGE_VAL)), node.float_attr("max", HUGE_VAL));
  };
  return {held(x.low), held(x.high)};
}

}  // namespace

ValueBounds::ValueBounds(const Graph& graph) : graph_(&graph) {
  for (const Node* node : flattened(graph.nodes)) {
    if (!node->has_output(0)) continue;
    Columns columns = bound(*node);
    for (Ends& ends : columns) ends = stored_as(graph.type_of(node->outputs[0]).dtype, ends);
    known_.emplace(node->outputs[0], std::move(columns));
  }
}

Ends ValueBounds::of(const std::string& value) const {
  const Columns columns = columns_of(value);
  return std::accumulate(columns.begin(), columns.end(), columns[0], hull);
}

Ends ValueBounds::of(const std::string& value, int64_t column) const {
  const Columns columns = columns_of(value);
  return columns[column % std::ssize(columns)];
}

ValueBounds::Columns ValueBounds::columns_of(const std::string& value) const {
  if (const auto found = known_.find(value); found != known_.end()) return found->second;
  const TensorType& type = graph_->type_of(value);
  const Tensor* constant = graph_->constant(value);
  const int64_t count = type.count();
  if (!constant || count == 0 || (is_float(type.dtype) && count > kMostScannedFloats))
    return {ends_of(type.dtype)};
  const int64_t width =
      type.rank() > 0 && type.shape.back() <= static_cast<int64_t>(kMaxRank) ? type.shape.back() : 1;
  Columns columns(width, {HUGE_VAL, -HUGE_VAL});
  for (int64_t i = 0; i < count; ++i) {
    const double element = constant->get_double(i);
    columns[i % width] = hull(columns[i % width], std::isnan(element) ? Ends{} : Ends{element, element});
  }
  return columns;
}

ValueBounds::Columns ValueBounds::bound(const Node& node) const {
  const std::string& op = node.op;
  if (schema_of(op).kind == OpKind::elementwise && node.inputs.size() <= (op == "where" ? 3 : 2)) {
    const Columns x = columns_of(node.inputs[op == "where" ? 1 : 0]);
    const Columns y = columns_of(node.inputs.back());
    const bool of_integers = !is_float(graph_->type_of(node.outputs[0]).dtype);
    const bool nan_gives_zero =
        op == "copy" && of_integers && is_float(graph_->type_of(node.inputs[0]).dtype);
    Columns columns;
    for (size_t i = 0; i < std::max(x.size(), y.size()); ++i) {
      const Ends ends = elementwise_ends(node, of_integers, x[i % x.size()], y[i % y.size()]);
      columns.push_back(nan_gives_zero ? hull(ends, {0, 0}) : ends);
    }
    return columns;
  }
  if (op == "softmax") return {{0, 1}};
  if (op == "log_softmax") return {{-HUGE_VAL, 0}};
  if (has_trait(node, trait::kFindsIndex) || op == "arg_top_k") {
    const Shape& shape = graph_->shape_of(node.inputs[0]);
    return {
        {0, static_cast<double>(
                shape[normalize_axis(node.int_attr("axis", op == "arg_top_k" ? -1 : 0), shape.size())] - 1)}};
  }
  if (op == "concat") {
    Ends ends = of(node.inputs[0]);
    for (const std::string& input : node.inputs) ends = hull(ends, of(input));
    return {ends};
  }
  if (node.inputs.empty() || graph_->type_of(node.inputs[0]).count() == 0) return {{}};
  if (op == "reduce_sum" && of(node.inputs[0]).low >= 0) return {{0, HUGE_VAL}};
  const bool stays_between = has_trait(node, trait::kRearranges | trait::kGathers | trait::kStaysBetween);
  return {stays_between ? of(node.inputs[0]) : Ends{}};
}

}  // namespace vkfuse
