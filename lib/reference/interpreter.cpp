#include <algorithm>
#include "base/error.hpp"
#include "base/interruption.hpp"
#include "base/text.hpp"
#include "graph/builder.hpp"
#include "reference/evaluate.hpp"
#include "reference/kernels.hpp"
#include "reference/reference.hpp"

namespace vkfuse {
namespace reference {
namespace {

// Every primitive op that is not here is a formula of `elementwise`.
constexpr std::pair<std::string_view, Kernel*> kKernels[] = {
    {"arg_max", arg_extreme},
    {"arg_min", arg_extreme},
    {"arg_top_k", arg_top_k},
    {"attention", attention},
    {"average_pool", average_pool},
    {"bit_cast", bit_cast},
    {"concat", concat},
    {"conv", convolve},
    {"conv2d", convolve},
    {"conv_transpose", convolve},
    {"copy", copy},
    {"cum_prod", scan},
    {"cum_sum", scan},
    {"dequantize", dequantize},
    {"gather", gather},
    {"gather_elements", gather_elements},
    {"gather_nd", gather_nd},
    {"grid_sample", grid_sample},
    {"last_writer", last_writer},
    {"layer_normalization", normalize},
    {"log_cum_sum_exp", scan},
    {"log_softmax", softmax},
    {"mat_mul", mat_mul},
    {"max_pool", max_pool},
    {"pad", pad},
    {"recurrence", recurrence},
    {"reduce_max", reduce},
    {"reduce_mean", reduce},
    {"reduce_min", reduce},
    {"reduce_prod", reduce},
    {"reduce_sum", reduce},
    {"reshape", reshape},
    {"resize", resize},
    {"rms_normalization", normalize},
    {"roi_pool", roi_pool},
    {"scatter_nd", scatter_nd},
    {"slice", slice},
    {"softmax", softmax},
    {"transpose", transpose},
    {"where", where},
};

Kernel* kernel_of(std::string_view op) {
  for (const auto& [name, kernel] : kKernels) {
    if (name == op) return kernel;
  }
  return elementwise;
}

// Integers are computed as int64, which does for a uint64 with its top bit set only where order plays no
// part.
void check_unsigned(const NodeView& view) {
  const Node& node = view.node();
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (!node.has_input(i) || view.dtype(i) != DType::uint64) continue;
    const bool is_blind =
        schema_of(node.op).kind == OpKind::view || node.op.starts_with("bitwise_") ||
        is_among(node.op, {"add", "sub", "mul", "equal", "where", "copy", "bit_cast", "scatter_nd"}) ||
        (node.op == "bit_shift" && (i > 0 || choice_of(node, "direction") == "LEFT"));
    if (!is_blind &&
        std::ranges::any_of(view.value(i).values<int64_t>(), [](int64_t bits) { return bits < 0; }))
      unsupported("'{}' holds a uint64 of 2^63 or more", view.name(i));
  }
}

// Of a node that has been checked.
Results run_primitive(const NodeView& view) {
  const Node& node = view.node();
  try {
    const std::vector<TensorType> types = schema_of(node.op).infer(view);
    check_unsigned(view);
    const bool empty = types[0].count() == 0;
    Results results = empty ? Results{} : kernel_of(node.op)(view, types[0]);
    results.resize(node.outputs.size());
    for (size_t i = 0; i < results.size(); ++i) {
      if (node.has_output(i)) results[i] = empty ? Tensor(types[i]) : results[i].reshaped(types[i].shape);
    }
    return results;
  } catch (const Error& error) {
    throw error.within(describe(node));
  }
}

Results run_any(const NodeView& view) { return evaluate(view); }

using Evaluator = Results (*)(const NodeView&);

// The values of one run: those that the nodes have produced, the inputs, and the graph's constants.
class Values {
 public:
  Values(const Graph& graph, const Tensors& inputs) : graph_(&graph), inputs_(&inputs) {}

  const Tensor& at(const std::string& name) const {
    if (const auto found = produced_.find(name); found != produced_.end()) return found->second;
    if (const auto found = inputs_->find(name); found != inputs_->end()) return found->second;
    if (const Tensor* constant = graph_->constant(name)) return *constant;
    for (const Input& input : graph_->inputs) {
      const Tensor* fallback = input.name == name ? graph_->constant(input.default_value) : nullptr;
      if (fallback) return *fallback;
    }
    invalid("no value is given for '{}'", name);
  }

  std::vector<const Tensor*> inputs_of(const Node& node) const {
    std::vector<const Tensor*> inputs;
    for (const std::string& name : node.inputs) inputs.push_back(name.empty() ? nullptr : &at(name));
    return inputs;
  }

  void set(const std::string& name, Tensor value) { produced_[name] = std::move(value); }
  void release(const std::string& name) { produced_.erase(name); }

 private:
  const Graph* graph_;
  const Tensors* inputs_;
  std::unordered_map<std::string, Tensor> produced_;
};

NodeView view_of(const Node& node, const std::vector<const Tensor*>& inputs) {
  std::vector<const TensorType*> types;
  types.reserve(inputs.size());
  for (const Tensor* input : inputs) types.push_back(input ? &input->type() : nullptr);
  return {node, std::move(types), inputs};
}

// One result for each of `wanted`, which may hold empty names.
Results run_nodes(Values values, const std::vector<Node>& nodes, const Names& wanted, Evaluator evaluator,
                  const ValueObserver& observe = {}) {
  const std::vector<const Node*> order = flattened(nodes);
  std::unordered_map<std::string_view, const Node*> last_use;
  for (const Node* node : order) {
    for (const Names* names : {&node->inputs, &node->outputs}) {
      for (const std::string& name : *names) last_use[name] = node;
    }
  }
  for (const std::string& name : wanted) last_use[name] = nullptr;
  for (const Node* node : order) {
    allow_interruption();
    Results results = evaluator(view_of(*node, values.inputs_of(*node)));
    for (size_t i = 0; i < results.size(); ++i) {
      if (!node->has_output(i)) continue;
      if (observe) observe(*node, node->outputs[i], results[i]);
      values.set(node->outputs[i], std::move(results[i]));
    }
    for (const Names* names : {&node->inputs, &node->outputs}) {
      for (const std::string& name : *names) {
        if (last_use[name] == node) values.release(name);
      }
    }
  }
  Results results;
  for (const std::string& name : wanted) results.push_back(name.empty() ? Tensor() : values.at(name));
  return results;
}

}  // namespace

std::vector<Tensor> evaluate(const NodeView& view, size_t most_bytes) {
  const Graph lowered = lower_alone(view);
  for (const auto& [name, type] : lowered.types) {
    if (type.bytes() > most_bytes)
      invalid("{}: the data asks for {}; the limit is {} bytes", describe(view.node()), to_string(type),
              most_bytes);
  }
  const Tensors no_inputs;
  return run_nodes({lowered, no_inputs}, lowered.nodes, view.node().outputs, run_primitive);
}

}  // namespace reference

std::vector<Tensor> evaluate_node(const Node& node, const std::vector<const Tensor*>& inputs) {
  if (!node.is_group()) return reference::evaluate(reference::view_of(node, inputs));
  Tensors named;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (inputs.at(i)) named.emplace(node.inputs[i], *inputs[i]);
  }
  const Graph no_constants;
  return reference::run_nodes({no_constants, named}, node.body, node.outputs, reference::run_any);
}

Tensors interpret(const Graph& graph, const std::vector<Node>& nodes, const Tensors& inputs,
                  const Names& wanted, const ValueObserver& observe) {
  reference::Results results =
      reference::run_nodes({graph, inputs}, nodes, wanted, reference::run_any, observe);
  Tensors named;
  for (size_t i = 0; i < wanted.size(); ++i) named.emplace(wanted[i], std::move(results[i]));
  return named;
}

}  // namespace vkfuse
