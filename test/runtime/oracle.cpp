#include "oracle.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/error.hpp"
#include "graph/schema.hpp"
#include "random.hpp"
#include "reference/reference.hpp"
#include "runtime/compare.hpp"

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
constexpr int kMostDraws = 64;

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

Tensors run_disturbed(const Graph& graph, const std::vector<Node>& nodes, const Tensors& inputs,
                      double rounding, Random& random) {
  Tensors values;
  for (const auto& [name, input] : inputs) values[name] = disturbed(input, rounding, kLeastMagnitude, random);
  for (const Node& node : nodes) {
    std::vector<const Tensor*> operands;
    for (const std::string& name : node.inputs) {
      const Tensor* constant = graph.constant(name);
      if (constant && !values.contains(name)) values[name] = disturbed(*constant, rounding, 0, random);
      const bool is_static = schema_of(node.op).is_static(operands.size());
      operands.push_back(name.empty() ? nullptr : is_static && constant ? constant : &values.at(name));
    }
    const std::vector<Tensor> results = evaluate_node(node, operands);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.has_output(i))
        values[node.outputs[i]] = disturbed(results[i], rounding, kLeastMagnitude, random);
    }
  }
  return values;
}

double distance(const Difference& difference) {
  if (difference.error == 0) return 0;
  return std::isfinite(difference.error) ? std::abs(difference.got - difference.want) : difference.error;
}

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
    double moved =
        is_float(want.dtype()) ? rounding * std::max(range_of(want).magnitude(), kLeastMagnitude) : 0;
    for (size_t i = 0; i < kMostDraws && moved > 0 && distance(difference) > kMargin * moved; ++i) {
      if (i == draws.size()) draws.push_back(run_disturbed(graph, nodes, inputs, rounding, random));
      if (!draws[i].contains(name)) break;  // a constant
      const double one = distance(compare(name, draws[i].at(name), want));
      if (std::isfinite(one)) moved = std::max(moved, one);
      if (distance(difference) > 100 * kMargin * moved && i >= 3) break;  // no further draw will explain it
    }
    if (distance(difference) > kMargin * moved) {
      return fmt::format("{}, but rounding explains at most {:.2g}", to_string(difference), kMargin * moved);
    }
  }
  return std::nullopt;
}

}  // namespace vkfuse
