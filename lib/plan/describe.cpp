#include "plan/describe.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text.hpp"
#include "graph/geometry.hpp"

namespace vkfuse {
namespace {

std::string text_of(const Attr& attr) {
  return std::visit(
      [](const auto& value) {
        using Value = std::decay_t<decltype(value)>;
        if constexpr (std::is_same_v<Value, Ints> || std::is_same_v<Value, std::vector<double>>) {
          return fmt::format("{}", fmt::join(value, ","));
        } else {
          return fmt::format("{}", value);
        }
      },
      attr);
}

std::string text_of(const Layout& layout) {
  std::string text = fmt::format("s{} a{} b{}", static_cast<int>(layout.storage),
                                 layout.axis.value_or(kMaxRank), layout.block);
  for (const Rearrangement& step : layout.rearrangements)
    text += fmt::format("{}{}", to_string(step.shape), fmt::join(step.permutation, ","));
  return text;
}

// The task with its values numbered in order of appearance.
std::string canonical_text(const Task& task) {
  std::map<std::string, size_t> numbers;
  const auto value_text = [&](const std::string& name) {
    if (name.empty()) return std::string("-");
    const TensorType& type = task.graph->type_of(name);
    std::string text =
        fmt::format(" %{}{}", numbers.emplace(name, numbers.size()).first->second, to_string(type));
    if (const auto input = task.inputs.find(name); input != task.inputs.end()) text += text_of(input->second);
    if (const Tensor* constant = task.graph->constant(name)) {
      const bool is_list =
          type.dtype == DType::int64 && constant->count() <= static_cast<int64_t>(2 * kMaxRank);
      text += is_list ? to_string(constant->to_ints()) : "c";
    }
    return text;
  };
  std::string text = fmt::format("v{} h{} m{} s{}", kGeneratorVersion, task.halves,
                                 task.halves && task.capabilities->matrix, task.capabilities->shared_bytes);
  for (const Node& node : task.nodes) {
    text += ";" + node.op;
    // A quantizer's bounds follow its zero point, and layers that differ in no more can be one shader.
    for (const auto& [name, attr] : node.attrs)
      text += node.op == "round_div" ? "" : fmt::format(" {}={}", name, text_of(attr));
    for (const std::string& input : node.inputs) text += value_text(input);
    text += value_text(node.outputs[0]);
  }
  for (const Result& result : task.results)
    text +=
        fmt::format("{} s{} d{}", value_text(result.name), static_cast<int>(result.storage), result.dense);
  return text;
}

double flops_of(const Node& node, const Graph& graph) {
  const auto count = [&](const std::string& value) {
    return static_cast<double>(graph.type_of(value).count());
  };
  const auto size = [&](size_t input, size_t axis) {
    return static_cast<double>(graph.shape_of(node.inputs[input])[axis]);
  };
  const double outputs = count(node.outputs[0]);
  if (has_trait(node, trait::kConvolves)) {
    return 2 * (node.op == "conv_transpose" ? count(node.inputs[0]) : outputs) * count(node.inputs[1]) /
           size(1, 0);
  }
  if (node.op == "mat_mul") return 2 * outputs * size(0, graph.shape_of(node.inputs[0]).size() - 1);
  if (node.op == "attention") return 2 * (count(node.inputs[0]) + outputs) * size(1, 2);
  if (has_trait(node, trait::kPools))
    return outputs * static_cast<double>(element_count(window_of(NodeView(node, graph)).kernel));
  const OpKind kind = schema_of(node.op).kind;
  if (kind == OpKind::view) return 0;
  return kind == OpKind::anchor ? count(node.inputs[0]) : outputs;
}

// Most conversions are part of another kernel's loads or stores. This finds one that had none to join.
bool only_converts(const Task& task) {
  const auto is_input = [&](const auto& input) {
    return std::any_of(task.graph->inputs.begin(), task.graph->inputs.end(),
                       [&](const Input& given) { return given.name == input.first; });
  };
  const auto reorders = [](const Node& node) { return node.op == "transpose" || node.op == "reshape"; };
  const bool at_an_end =
      task.results.back().dense || std::any_of(task.inputs.begin(), task.inputs.end(), is_input);
  return at_an_end && std::all_of(task.nodes.begin(), task.nodes.end(), reorders);
}

}  // namespace

Step describe_step(const Task& task) {
  const Graph& graph = *task.graph;
  Step step{.nodes = task.nodes};
  for (const Node& node : task.nodes) step.flops += flops_of(node, graph);
  step.conversion = only_converts(task);
  for (const Node* anchor : task.anchors()) {
    step.key += anchor->op + to_string(graph.shape_of(anchor->inputs[0]));
    if (anchor->has_input(1) && !has_trait(*anchor, trait::kReduces))
      step.key += to_string(graph.shape_of(anchor->inputs[1]));
    step.key += " ";
  }
  step.key += fmt::format("to {} {:016x}", to_string(graph.shape_of(task.results[0].name)),
                          stable_hash(canonical_text(task)));
  return step;
}

}  // namespace vkfuse
