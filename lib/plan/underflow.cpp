#include "plan/underflow.hpp"

#include <algorithm>
#include <limits>

#include "base/text.hpp"
#include "graph/schema.hpp"

namespace vkfuse {
namespace {

constexpr double kLeastNormal = std::numeric_limits<float>::min();
// A factor that lifts a subnormal number clear of the errors of normal ones.
constexpr double kHugeFactor = 0x1p24;

bool is_subnormal(double number) { return number != 0 && std::abs(number) < kLeastNormal; }

class UnderflowSearch {
 public:
  UnderflowSearch(const Graph& graph, const ValueBounds& bounds) : graph_(graph), bounds_(bounds) {}

  // Readers come first.
  void visit(const Node& node) {
    if (!node.has_output(0)) return;
    const OpKind kind = schema_of(node.op).kind;
    const bool is_read = read_.contains(node.outputs[0]);
    if (kind == OpKind::anchor && !has_trait(node, trait::kReduces | trait::kFindsIndex)) {
      if ((is_read && node.op == "softmax") || has_subnormal_parameter(node))
        gradual_.insert(node.outputs[0]);
      return;
    }
    if (!is_read && !(kind == OpKind::elementwise && (magnifies(node) || has_subnormal_parameter(node))))
      return;
    gradual_.insert(node.outputs[0]);
    for (const std::string& input : data_inputs(node)) {
      if (may_be_tiny(input)) read_.insert(input);
    }
  }

  std::unordered_set<std::string> take() { return std::move(gradual_); }

 private:
  // No half is so small.
  bool may_be_tiny(const std::string& value) const {
    if (graph_.type_of(value).dtype != DType::float32) return false;
    const Ends ends = bounds_.of(value);
    return ends.low < kLeastNormal && ends.high > -kLeastNormal;
  }

  double scalar_or_zero(const std::string& value) const {
    const Tensor* constant = graph_.constant(value);
    return constant && constant->count() == 1 ? constant->get_double(0) : 0;
  }

  // Trained weights hold subnormal numbers by chance, but a scalar or an attribute is meant.
  bool has_subnormal_parameter(const Node& node) const {
    const auto in_attr = [](const auto& attr) {
      return std::holds_alternative<double>(attr.second) && is_subnormal(std::get<double>(attr.second));
    };
    return std::ranges::any_of(node.attrs, in_attr) ||
           std::ranges::any_of(node.inputs,
                               [&](const auto& input) { return is_subnormal(scalar_or_zero(input)); });
  }

  bool magnifies(const Node& node) const {
    const std::string& first = node.inputs.front();
    const std::string& last = node.inputs.back();
    if (has_trait(node, trait::kTellsTiny)) return may_be_tiny(last);
    if (node.op == "pow") return may_be_tiny(first) && bounds_.of(last).low < 0.5;
    if (node.op == "mul")
      return std::max(std::abs(scalar_or_zero(first)), std::abs(scalar_or_zero(last))) > kHugeFactor;
    return graph_.type_of(node.outputs[0]).dtype == DType::boolean && may_be_tiny(first) && may_be_tiny(last);
  }

  const Graph& graph_;
  const ValueBounds& bounds_;
  std::unordered_set<std::string> read_;  // by a node that needs their subnormal numbers
  std::unordered_set<std::string> gradual_;
};

}  // namespace

std::unordered_set<std::string> gradual_values(const Graph& graph, const ValueBounds& bounds) {
  UnderflowSearch search(graph, bounds);
  const std::vector<const Node*> nodes = flattened(graph.nodes);
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) search.visit(**node);
  return search.take();
}

}  // namespace vkfuse
