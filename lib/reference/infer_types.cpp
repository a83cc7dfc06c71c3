#include <algorithm>
#include <unordered_set>

#include "base/error.hpp"
#include "base/wording.hpp"
#include "graph/branches.hpp"
#include "graph/builder.hpp"
#include "graph/refusal.hpp"
#include "reference/evaluate.hpp"
#include "reference/reference.hpp"

namespace vkfuse {
namespace {

using NameSet = std::unordered_set<std::string_view>;

// Types the nodes in order. A node that is refused, or that follows one, gets no types, but is still judged
// as far as can be, so that one run finds every blocker.
class Inference {
 public:
  explicit Inference(Graph& graph) : graph_(&graph) {
    graph.types.clear();
    for (const Input& input : graph.inputs) {
      graph.types[input.name] = type_of(input);
      from_data_.insert(input.name);
    }
  }

  void visit(const Node& node) {
    try {
      check_node(node);
    } catch (const Error& error) {
      throw error.within(describe(node));
    }
    const Schema& schema = schema_of(node.op);
    note_outputs(node, schema);
    if (!accepts(node, schema) || !std::all_of(node.inputs.begin(), node.inputs.end(),
                                               [&](const auto& name) { return is_typed(name); })) {
      untyped_.push_back(&node);
      return;
    }
    try {
      std::vector<TensorType> types = output_types(view_of(node));
      for (size_t i = 0; i < types.size(); ++i) {
        if (node.has_output(i)) graph_->types[node.outputs[i]] = std::move(types[i]);
      }
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::unsupported) throw;
      block(node, std::string(error.what()).substr(describe(node).size() + 2));
      untyped_.push_back(&node);
    }
  }

  const Tensor& condition_of(const Node& choice) {
    const std::string& name = choice.inputs[0];
    if (from_data_.contains(name)) block(choice, "its condition depends on data");
    if (from_data_.contains(name) || !is_typed(name)) finish();
    compute(name);
    return *value_of(name);
  }

  // Throws if any node was refused.
  void finish() {
    for (const Node* node : untyped_) {
      for (const std::string& name : data_inputs(*node)) {
        if (is_typed(name) && from_data_.contains(name) && producers_.contains(name))
          refusal_.suggest_cut(name);
      }
    }
    refusal_.raise();
  }

 private:
  static TensorType type_of(const Input& input) {
    TensorType type{input.dtype, {}};
    try {
      for (const Dim& dim : input.dims) {
        const auto* open = std::get_if<std::string>(&dim);
        if (open) invalid("its dimension '{}' is open; bind it with {}", *open, spelled("shape"));
        type.shape.push_back(std::get<int64_t>(dim));
      }
      if (type.rank() > kMaxRank) invalid("it has rank {}; the limit is {}", type.rank(), kMaxRank);
      element_count(type.shape);
    } catch (const Error& error) {
      throw error.within(fmt::format("input '{}'", input.name));
    }
    return type;
  }

  bool is_typed(const std::string& name) const {
    return name.empty() || graph_->types.contains(name) || graph_->constants.contains(name);
  }

  const Tensor* value_of(const std::string& name) const {
    const auto found = computed_.find(name);
    return found != computed_.end() ? &found->second : graph_->constant(name);
  }

  NodeView view_of(const Node& node) const {
    std::vector<const TensorType*> types;
    std::vector<const Tensor*> values;
    for (const std::string& name : node.inputs) {
      types.push_back(!name.empty() && is_typed(name) ? &graph_->type_of(name) : nullptr);
      values.push_back(name.empty() ? nullptr : value_of(name));
    }
    return {node, std::move(types), std::move(values)};
  }

  void note_outputs(const Node& node, const Schema& schema) {
    bool reads_data = false;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      reads_data = reads_data || (!schema.is_type_only(i) && from_data_.contains(node.inputs[i]));
    }
    for (const std::string& output : node.outputs) {
      if (output.empty()) continue;
      producers_[output] = &node;
      if (reads_data) from_data_.insert(output);
    }
  }

  // Computes the node's static inputs, and says whether nothing speaks against the node but its inputs'
  // types.
  bool accepts(const Node& node, const Schema& schema) {
    Names fixed;
    for (const size_t input : schema.static_inputs) {
      if (node.has_input(input)) fixed.push_back(node.inputs[input]);
    }
    for (const std::string& name : fixed) {
      if (!from_data_.contains(name)) continue;
      block(node, kDataDependentShape);
      return false;
    }
    for (const std::string& name : fixed) {
      if (!is_typed(name)) return false;
      compute(name);
    }
    try {
      if (schema.refuse) schema.refuse(view_of(node));
    } catch (const Error& error) {
      block(node, error.what());
      return false;
    }
    return true;
  }

  // Evaluates a typed value that does not depend on data, and whatever it needs, each once.
  void compute(const std::string& wanted) {
    std::vector<const std::string*> pending{&wanted};
    while (!pending.empty()) {
      if (value_of(*pending.back())) {
        pending.pop_back();
        continue;
      }
      const Node& node = *producers_.at(*pending.back());
      const Schema& schema = schema_of(node.op);
      const size_t waiting = pending.size();
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        if (node.has_input(i) && !schema.is_type_only(i) && !value_of(node.inputs[i]))
          pending.push_back(&node.inputs[i]);
      }
      if (pending.size() == waiting) evaluate(node);
    }
  }

  void evaluate(const Node& node) {
    constexpr int64_t kMostElements = int64_t{1} << 26;
    for (const std::string& output : node.outputs) {
      if (!output.empty() && graph_->type_of(output).count() > kMostElements) {
        invalid("{}: '{}' helps to decide a shape, but is {}; the limit for that is {} elements",
                describe(node), output, to_string(graph_->type_of(output)), kMostElements);
      }
    }
    std::vector<Tensor> results = reference::evaluate(view_of(node));
    for (size_t i = 0; i < results.size(); ++i) {
      if (node.has_output(i)) computed_[node.outputs[i]] = std::move(results[i]);
    }
  }

  void block(const Node& node, const std::string& cause) { refusal_.add(node.op, cause, node.sources()[0]); }

  Graph* graph_;
  std::unordered_map<std::string_view, const Node*> producers_;
  std::unordered_map<std::string_view, Tensor> computed_;
  NameSet from_data_;  // the values that depend on the elements of an input
  std::vector<const Node*> untyped_;
  Refusal refusal_;
};

}  // namespace

void infer_types(Graph& graph) {
  Inference inference(graph);
  if (!has_branches(graph)) {
    for (const Node* node : flattened(graph.nodes)) inference.visit(*node);
    return inference.finish();
  }
  std::deque<Node> taken;
  follow_branches(graph, taken, std::bind_front(&Inference::visit, &inference),
                  [&](const Node& choice) -> const Tensor& { return inference.condition_of(choice); });
  inference.finish();
  graph.nodes = {taken.begin(), taken.end()};
}

Names shape_deciding_inputs(const Graph& graph) {
  NameSet deciding;
  const std::vector<const Node*> nodes = flattened(graph.nodes);
  for (auto at = nodes.rbegin(); at != nodes.rend(); ++at) {
    const Node& node = **at;
    const Schema* schema = find_schema(node.op);
    if (!schema) continue;
    const bool decides = std::any_of(node.outputs.begin(), node.outputs.end(),
                                     [&](const auto& name) { return deciding.contains(name); });
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.has_input(i) && (schema->is_static(i) || (decides && !schema->is_type_only(i))))
        deciding.insert(node.inputs[i]);
    }
  }
  Names inputs;
  for (const Input& input : graph.inputs) {
    if (deciding.contains(input.name) && could_be_setting(input)) inputs.push_back(input.name);
  }
  return inputs;
}

}  // namespace vkfuse
