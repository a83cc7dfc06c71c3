#include "provider/claims.hpp"

#include <unordered_set>

#include "formats/onnx/import.hpp"
#include "graph/refusal.hpp"
#include "graph/schema.hpp"
#include "kernels/catalog.hpp"

namespace vkfuse::provider {
namespace {

using NameSet = std::unordered_set<std::string>;

// Throws for a form that the node's constants already rule out.
void check_form(const Node& node, const Graph& graph) {
  const Schema& schema = schema_of(node.op);
  std::vector<const Tensor*> values;
  std::vector<const TensorType*> types;
  for (const std::string& input : node.inputs) {
    const Tensor* value = values.emplace_back(graph.constant(input));
    types.push_back(value ? &value->type() : nullptr);
    if (!value && !input.empty() && schema.is_static(values.size() - 1)) return;
  }
  if (schema.refuse) schema.refuse(NodeView(node, types, values));
}

// Judges each node alone, in order.
class NodeJudge {
 public:
  explicit NodeJudge(const Ort::ConstGraph& graph) : encoder_(graph) {}

  // The node's meaning. Throws if it is better left to ONNX Runtime.
  Graph accept(const Ort::ConstNode& node) {
    const std::vector<Ort::ConstValueInfo> inputs = present(node.GetInputs());
    const std::vector<Ort::ConstValueInfo> outputs = present(node.GetOutputs());
    for (const Ort::ConstValueInfo& input : inputs) {
      if (input.IsConstantInitializer()) known_ahead_.insert(input.GetName());
    }
    Graph meaning = onnx::import_model(
                        bytes_of(encoder_.encode({&node, 1}, outputs, Encoder::Weights::as_inputs)), {}, {})
                        .graph;
    const auto is_double = [](const Ort::ConstValueInfo& value) {
      return declaration_of(value).dtype == DType::float64;
    };
    const bool has_doubles =
        std::ranges::any_of(inputs, is_double) || std::ranges::any_of(outputs, is_double);
    for (const auto& [name, constant] : meaning.constants) known_ahead_.insert(name);
    for (const Node& part : meaning.nodes) {
      check_form(part, meaning);
      if (!reads_data(part)) {
        known_ahead_.insert(part.outputs.begin(), part.outputs.end());
      } else if (has_doubles || (part.op != "if" && !may_run_on_gpu(part.op))) {
        unsupported("no kernel takes it");
      }
    }
    return meaning;
  }

 private:
  // A shape that followed the data would be compiled again on every run.
  bool reads_data(const Node& node) const {
    const Schema& schema = schema_of(node.op);
    bool reads = false;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (!node.has_input(i) || schema.is_type_only(i) || known_ahead_.contains(node.inputs[i])) continue;
      if (schema.is_static(i)) unsupported("{}", kDataDependentShape);
      reads = true;
    }
    return reads;
  }

  Encoder encoder_;
  NameSet known_ahead_;  // from constants and shapes alone
};

// Products are what pays for a trip to the device. Two composite ops lower to them.
bool may_multiply(const Node& node) {
  return has_trait(node, trait::kMultiplies) || is_among(node.op, {"gemm", "einsum"});
}

struct Stage {
  std::vector<const OrtNode*> nodes;
  Names labels;
  bool multiplies = false;
};

}  // namespace

// Even stages are vkfuse's and odd ones ONNX Runtime's. Each node goes into the first of its kind that has
// its operands, which gives the fewest.
Claims claims_on(const Ort::ConstGraph& graph) {
  Claims claims;
  NodeJudge judge(graph);
  std::map<size_t, Stage> stages;
  std::unordered_map<std::string, size_t> stage_of;
  for (const Ort::ConstNode& node : graph.GetNodes()) {
    Node outline{.op = node.GetOperatorType(), .name = node.GetName()};
    for (const Ort::ConstValueInfo& output : present(node.GetOutputs()))
      outline.outputs.push_back(output.GetName());
    const std::string label = fmt::format("'{}' ({})", outline.label(), outline.op);
    const bool is_known = is_among(node.GetDomain(), {"", "ai.onnx.ml", "com.microsoft"});
    std::optional<Graph> meaning;
    try {
      if (!node.GetSubgraphs().empty()) {
        claims.hides_nodes = true;
        unsupported("it is control flow");
      }
      if (node.GetEpName().empty()) meaning = judge.accept(node);
    } catch (const std::exception& error) {
      if (is_known) claims.left.push_back(fmt::format("{}: {}", label, error.what()));
      claims.hides_nodes |= !is_known;
    }
    size_t stage = 0;
    for (const auto& inputs : {node.GetInputs(), node.GetImplicitInputs()}) {
      for (const Ort::ConstValueInfo& input : present(inputs))
        stage = std::max(stage, stage_of[input.GetName()]);
    }
    if ((stage % 2 == 0) != meaning.has_value()) ++stage;
    for (const std::string& output : outline.outputs) stage_of[output] = stage;
    claims.outline.nodes.push_back(std::move(outline));
    if (!meaning) continue;
    stages[stage].nodes.push_back(node);
    stages[stage].labels.push_back(label);
    stages[stage].multiplies |= std::ranges::any_of(meaning->nodes, may_multiply);
    std::ranges::move(meaning->nodes, std::back_inserter(claims.outline.nodes));
  }
  const size_t all = graph.GetNodes().size();
  for (auto& [number, stage] : stages) {
    if (stage.multiplies || (stage.nodes.size() == all && !graph.GetParentNode())) {
      claims.pieces.push_back(std::move(stage.nodes));
      continue;
    }
    for (const std::string& label : stage.labels)
      claims.left.push_back(label + ": its piece would hold no product");
  }
  return claims;
}

}  // namespace vkfuse::provider
