#include "formats/onnx/import.hpp"

#include <algorithm>

#include "base/json.hpp"
#include "formats/cut.hpp"
#include "formats/json/value.hpp"
#include "formats/onnx/blockers.hpp"
#include "formats/onnx/inliner.hpp"
#include "formats/reading.hpp"
#include "graph/schema.hpp"

namespace vkfuse::onnx {
namespace {

constexpr int64_t kNewestIrVersion = 14;

// Exporters spell a dimension without a name in several ways. Two such dimensions need not be equal.
bool is_anonymous(const Dim& dim) {
  const auto* name = std::get_if<std::string>(&dim);
  return name ? name->empty() || *name == "?" || *name == "None" || *name == "-1"
              : std::get<int64_t>(dim) < 0;
}

Input to_input(const ValueInfoProto& info, const Tensor* fallback) {
  if (!info.is_tensor) unsupported("a sequence, map or optional value");
  Input input{.name = info.name, .dtype = to_dtype(info.elem_type)};
  input.has_rank = info.dims || fallback;
  if (!input.has_rank) return input;
  input.dims = info.dims ? *info.dims : std::vector<Dim>(fallback->shape().begin(), fallback->shape().end());
  Shape least;
  for (Dim& dim : input.dims) {
    if (is_anonymous(dim)) dim = fmt::format("{}.{}", info.name, least.size());
    least.push_back(std::holds_alternative<int64_t>(dim) ? std::get<int64_t>(dim) : 1);
  }
  check_shape(least);
  return input;
}

void add_input(const ValueInfoProto& info, const std::string& default_value, Graph& graph) {
  try {
    const Tensor* fallback = graph.constant(default_value);
    if (!default_value.empty() && !fallback) unsupported("its initializer");
    graph.inputs.push_back(to_input(info, fallback));
    graph.inputs.back().default_value = default_value;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::unsupported) throw error.within(fmt::format("input '{}'", info.name));
    graph.nodes.push_back(blocker("input", error.what(), "", {}, {info.name}));
  }
}

// vkfuse's own keys hold JSON. One that does not stays text, for whoever uses it to report.
Json metadata_value(const std::string& key, const std::string& text) {
  constexpr size_t kDeepest = 16;
  try {
    return key.starts_with("vkfuse.") ? Json::verbatim(JsonValue::parse(text, kDeepest).dump()) : text;
  } catch (const Error&) {
    return text;
  }
}

std::string metadata_json(const Properties& properties) {
  Json::Fields fields;
  for (const auto& [key, text] : properties) fields.emplace_back(key, metadata_value(key, text));
  return properties.empty() ? "" : Json::object(fields).text();
}

Graph to_graph(const ModelProto& model, GraphProto main, TensorReader& tensors) {
  Draft draft;
  for (const std::string& name : defined_names(main)) draft.reserve(name);
  for (const ValueInfoProto& input : main.inputs) draft.reserve(input.name);

  std::unordered_set<std::string> initialized;
  for (const auto& tensor : main.initializers) initialized.insert(tensor.name);
  for (const auto& tensor : main.sparse_initializers) initialized.insert(tensor.values.name);
  // Below IR version 4 every initializer had to be listed as an input, so that says nothing.
  if (model.ir_version < 4)
    std::erase_if(main.inputs, [&](const auto& input) { return initialized.contains(input.name); });
  Properties defaults;
  for (const ValueInfoProto& input : main.inputs) {
    if (initialized.contains(input.name)) defaults[input.name] = draft.fresh_name(input.name + ".default");
  }

  inline_graph(model, main, defaults, tensors, draft);
  Graph graph = std::move(draft.graph());
  for (const ValueInfoProto& input : main.inputs) add_input(input, defaults[input.name], graph);
  graph.name = std::move(main.name);
  graph.outputs = std::move(main.outputs);
  graph.metadata = metadata_json(model.metadata);
  return graph;
}

}  // namespace

ModelFile import_model(const FileBytes& file, const std::filesystem::path& path, const Names& cut_at) {
  const ModelProto proto = decode_model(file.text());
  if (!proto.graph) invalid("not an ONNX model, or a truncated one: it has no graph");
  if (proto.ir_version > kNewestIrVersion) {
    unsupported(
        "the file has ONNX IR version {}, and this release reads up to {}; update vkfuse, or export for an "
        "older one",
        proto.ir_version, kNewestIrVersion);
  }
  TensorReader tensors(file, path);
  ModelFile model{.graph = to_graph(proto, decode_graph(*proto.graph), tensors), .files = tensors.files()};
  Graph& graph = model.graph;
  sort_nodes(graph);
  cut_model(model, cut_at);
  // Expansions leave what only their other outputs would need, and resolved sequences leave their makers.
  const auto may_be_left = [](const Node& node) {
    return is_blocker(node) || !node.origins.empty() || has_trait(node, trait::kOnHost);
  };
  if (std::ranges::any_of(graph.nodes, may_be_left)) drop_unneeded(graph);
  refuse_blockers(graph);
  return model;
}

}  // namespace vkfuse::onnx
