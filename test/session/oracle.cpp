#include "oracle.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"
#include "graph/schema.hpp"
#include "random.hpp"
#include "reference/compare.hpp"
#include "reference/reference.hpp"

namespace vkfuse {
namespace {

constexpr double kHalfRounding = 0x1p-11;
// A float32 sum of up to 4,096 terms rounds that many times, which gives 64 times the error of one rounding.
constexpr double kSumRounding = 64 * 0x1p-24;
// Below this magnitude the error is absolute. That makes it 2^-14 for halves, under which a device may flush
// them to zero, and 2^-21 in float32, which is what Vulkan allows `log`.
constexpr double kLeastMagnitude = 0.125;
// Real rounding is one more draw from a distribution no wider than the disturbance.
constexpr double kMargin = 4;
constexpr double kLargestOrdinary = 2000;
constexpr size_t kMostDraws = 64;

// Such a value is exact in every precision, and may be the operand of a step function.
bool fits_half(float value) { return (std::bit_cast<uint32_t>(value) & 0x1FFFU) == 0; }

Tensor disturbed(const Tensor& tensor, double rounding, double least_magnitude, Random& random) {
  if (!is_float(tensor.dtype())) return tensor;
  const bool halves = tensor.dtype() == DType::float16;
  Tensor result(tensor.type());
  for (int64_t i = 0, count = tensor.count(); i < count; ++i) {
    const double value = tensor.get_double(i);
    const bool exact = !std::isfinite(value) || (!halves && fits_half(static_cast<float>(value)));
    // A disturbance of half a step would only round back.
    const double reach = (halves ? 2 : 1) * rounding * std::max(std::abs(value), least_magnitude);
    result.set_double(i, exact ? value : value + reach * random.signed_unit());
  }
  return result;
}

// In float32 these round relatively, however small their results are.
bool is_correctly_rounded(const Node& node) {
  return (schema_of(node.op).kind == OpKind::view && node.op != "resize") ||
         is_among(node.op, {"abs", "add", "clamp", "copy", "div", "hardtanh", "max", "mul", "relu", "sqrt",
                            "sub", "where"});
}

Tensors run_disturbed(const Graph& graph, const std::vector<Node>& nodes, const Tensors& inputs,
                      double rounding, Random& random) {
  const double least_stored = rounding == kHalfRounding ? kLeastMagnitude : 0;
  Tensors values;
  for (const auto& [name, input] : inputs) values[name] = disturbed(input, rounding, least_stored, random);
  for (const Node& node : nodes) {
    std::vector<const Tensor*> operands;
    for (const std::string& name : node.inputs) {
      const Tensor* constant = graph.constant(name);
      if (constant && !values.contains(name)) values[name] = disturbed(*constant, rounding, 0, random);
      const bool is_static = schema_of(node.op).is_static(operands.size());
      operands.push_back(name.empty() ? nullptr : is_static && constant ? constant : &values.at(name));
    }
    const std::vector<Tensor> results = evaluate_node(node, operands);
    const double least = is_correctly_rounded(node) ? least_stored : kLeastMagnitude;
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.has_output(i)) values[node.outputs[i]] = disturbed(results[i], rounding, least, random);
    }
  }
  return values;
}

// Infinite between a number, an infinity and NaN.
double distance(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isfinite(a) && std::isfinite(b) ? std::abs(a - b) : HUGE_VAL;
}

// How far rounding moves each element of a value, as far as the draws have shown.
class Movements {
 public:
  // Elements of ordinary size share the last rounding of the largest, and an extreme one has its own.
  Movements(const Tensor& want, double rounding) : want_(want.to_doubles()) {
    double ordinary = kLeastMagnitude;
    for (const double x : want_)
      ordinary = std::abs(x) <= kLargestOrdinary ? std::max(ordinary, std::abs(x)) : ordinary;
    for (const double x : want_)
      moved_.push_back(rounding * std::max(ordinary, std::isfinite(x) ? std::abs(x) : 0));
  }

  void include(const Tensor& draw) {
    for (int64_t i = 0; i < draw.count(); ++i)
      moved_[i] = std::max(moved_[i], distance(draw.get_double(i), want_[i]));
  }

  // The first element that is further off.
  std::optional<std::string> unexplained(const std::string& name, const Tensor& got) const {
    for (int64_t i = 0; i < got.count(); ++i) {
      if (distance(got.get_double(i), want_[i]) <= kMargin * moved_[i]) continue;
      return fmt::format("{} at {} is {:.9g}, want {:.9g}, but rounding explains at most {:.2g}", name, i,
                         got.get_double(i), want_[i], kMargin * moved_[i]);
    }
    return std::nullopt;
  }

 private:
  std::vector<double> want_;
  std::vector<double> moved_;
};

}  // namespace

std::optional<std::string> find_wrong_value(const Graph& graph, const std::vector<Node>& nodes,
                                            const Tensors& inputs, const Tensors& got, Precision precision) {
  const bool has_halves = std::any_of(graph.types.begin(), graph.types.end(),
                                      [](const auto& value) { return value.second.dtype == DType::float16; });
  const double rounding = precision == Precision::fp16 || has_halves ? kHalfRounding : kSumRounding;
  Names names;
  for (const auto& value : got) names.push_back(value.first);
  std::vector<Tensors> draws;  // made as they are needed, since most values are within the last rounding
  Random random(0);
  for (const auto& [name, want] : interpret(graph, nodes, inputs, names)) {
    const Difference difference = compare(name, got.at(name), want);
    if (difference.error == 0) continue;
    if (!is_float(want.dtype())) return to_string(difference);
    Movements movements(want, rounding);
    for (size_t i = 0; i < kMostDraws && movements.unexplained(name, got.at(name)); ++i) {
      if (i == draws.size()) draws.push_back(run_disturbed(graph, nodes, inputs, rounding, random));
      if (!draws[i].contains(name)) break;  // a constant
      movements.include(draws[i].at(name));
    }
    if (auto fault = movements.unexplained(name, got.at(name))) return fault;
  }
  return std::nullopt;
}

}  // namespace vkfuse
