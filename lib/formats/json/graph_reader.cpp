#include "formats/json/graph_reader.hpp"

#include <algorithm>
#include <cmath>

#include "formats/cut.hpp"
#include "formats/json/graph_writer.hpp"
#include "formats/json/value.hpp"
#include "formats/json/versions.hpp"
#include "formats/reading.hpp"
#include "formats/safetensors.hpp"
#include "graph/schema.hpp"

namespace vkfuse {
namespace {

std::string optional_string(const JsonValue& object, const std::string& key) {
  const std::optional<JsonValue> member = object.find(key);
  return member ? member->string() : std::string();
}

std::vector<JsonValue> optional_list(const JsonValue& object, const std::string& key) {
  const std::optional<JsonValue> member = object.find(key);
  return member ? member->list() : std::vector<JsonValue>();
}

// What the user calls an item of a list, however malformed it is: its name, its first output or its place.
std::string describe_item(std::string_view kind, const JsonValue& item, size_t index) {
  if (!item.is_object()) return fmt::format("{} {}", kind, index + 1);
  std::optional<JsonValue> label = item.find("name");
  if (const auto outputs = item.find("outputs"); !label && outputs && outputs->is_list()) {
    if (const std::vector<JsonValue> names = outputs->list(); !names.empty()) label = names[0];
  }
  const std::optional<JsonValue> op = item.find("op");
  return fmt::format("{} {}{}", kind,
                     label && label->is_string() ? "'" + label->string() + "'" : std::to_string(index + 1),
                     op && op->is_string() ? " (" + op->string() + ")" : "");
}

template <typename Read>
void read_items(std::string_view kind, const std::vector<JsonValue>& items, Read read) {
  for (size_t i = 0; i < items.size(); ++i) {
    try {
      read(items[i]);
    } catch (const Error& error) {
      throw error.within(describe_item(kind, items[i], i));
    }
  }
}

Input read_input(const JsonValue& json, int64_t version) {
  json.allow_keys({"name", "dtype", "shape", "default"});
  Input input{.name = json.at("name").string(),
              .dtype = parse_dtype(json.at("dtype").string()),
              .default_value = optional_string(json, "default")};
  input.has_rank = json.find("shape").has_value() || version < 2;
  if (!input.has_rank) return input;
  Shape least;
  for (const JsonValue& dim : json.at("shape").list()) {
    least.push_back(dim.is_string() ? 1 : dim.integer());
    if (least.back() < 0)
      invalid("a dimension is {}; write an open one as a string, such as \"batch\"", least.back());
    if (dim.is_string() && dim.string().empty()) invalid("an open dimension needs a name");
    input.dims.push_back(dim.is_string() ? Dim(dim.string()) : Dim(least.back()));
  }
  check_shape(least);
  return input;
}

// `data` is flat, or nested as NumPy's `tolist` leaves it.
void flatten_data(const JsonValue& data, std::span<const int64_t> shape, std::vector<JsonValue>& values) {
  if (!data.is_list()) return values.push_back(data);
  const std::vector<JsonValue> items = data.list();
  const bool nested = !items.empty() && items[0].is_list();
  for (const JsonValue& item : items) {
    if (!nested) {
      values.push_back(item);
    } else if (shape.size() < 2 || std::ssize(items) != shape[0] || std::ssize(item.list()) != shape[1]) {
      invalid("the nested lists of 'data' do not have its shape");
    } else {
      flatten_data(item, shape.subspan(1), values);
    }
  }
}

void set_element(Tensor& tensor, int64_t index, const JsonValue& value) {
  bool fits = true;
  if (is_float(tensor.dtype())) {
    tensor.set_double(index, value.number());
    fits = std::isfinite(tensor.get_double(index)) == std::isfinite(value.number());
  } else {
    tensor.set_int(index, value.integer());
    fits = tensor.get_int(index) == value.integer();
  }
  if (!fits) invalid("{} is outside the range of {}", value.dump(), name_of(tensor.dtype()));
}

void add_constant(Graph& graph, const std::string& name, Tensor tensor) {
  if (name.empty()) invalid("a constant has no name");
  if (!graph.constants.emplace(name, std::move(tensor)).second) invalid("'{}' is defined twice", name);
}

void read_constant(const JsonValue& json, Graph& graph) {
  json.allow_keys({"name", "dtype", "shape", "data"});
  const TensorType type{parse_dtype(json.at("dtype").string()), json.at("shape").integers()};
  check_shape(type.shape);
  std::vector<JsonValue> values;
  flatten_data(json.at("data"), type.shape, values);
  if (std::ssize(values) != type.count()) {
    invalid("{} needs {} values, but 'data' has {}", to_string(type), type.count(), values.size());
  }
  Tensor tensor(type);
  for (int64_t i = 0; i < std::ssize(values); ++i) set_element(tensor, i, values[i]);
  add_constant(graph, json.at("name").string(), std::move(tensor));
}

// An attribute that the schema lacks gets a stand-in value. `check_node` reports it, unless it is cut away.
Attr read_attr(const JsonValue& value, std::string_view key, const Schema* schema) {
  if (!schema) return {};
  const auto attr = std::find_if(schema->attrs.begin(), schema->attrs.end(),
                                 [&](const AttrSchema& known) { return known.name == key; });
  if (attr == schema->attrs.end()) return {};
  switch (attr->type) {
    case AttrType::integer: return value.integer();
    case AttrType::number: return value.number();
    case AttrType::string: return value.string();
    case AttrType::integers: return value.integers();
    case AttrType::numbers: return value.numbers();
  }
  return {};
}

bool keeps_fp32(const JsonValue& node) {
  const std::string precision = optional_string(node, "precision");
  if (!precision.empty() && precision != "fp32")
    invalid("'precision' can only be \"fp32\", not \"{}\"", precision);
  return !precision.empty();
}

Node read_node(const JsonValue& json) {
  json.allow_keys({"op", "name", "inputs", "outputs", "attrs", "body", "origins", "precision"});
  Node node{.op = json.at("op").string(),
            .inputs = json.at("inputs").strings(),
            .outputs = json.at("outputs").strings(),
            .name = optional_string(json, "name"),
            .keep_fp32 = keeps_fp32(json)};
  if (const auto origins = json.find("origins")) node.origins = origins->strings();
  if (const auto attrs = json.find("attrs")) {
    const Schema* schema = find_schema(node.op);
    for (const auto& [key, value] : attrs->members()) {
      if (attrs->find(key)) node.attrs[key] = read_attr(value, key, schema);
    }
  }
  if (node.is_group()) {
    if (!node.attrs.empty()) invalid("a group has no attributes");
    read_items("node", json.at("body").list(),
               [&](const JsonValue& inner) { node.body.push_back(read_node(inner)); });
    if (node.body.empty() || node.outputs.empty()) invalid("a group needs a body and an output");
  } else if (json.find("body")) {
    invalid("only a \"fused\" node has a body");
  }
  return node;
}

// A tensor of a type that vkfuse lacks matters only if the graph names it.
void check_foreign_tensors(const Safetensors& weights, const Graph& graph) {
  const auto check = [&](const std::string& name) {
    if (const auto found = weights.foreign.find(name); found != weights.foreign.end()) {
      unsupported("tensor '{}' has type {}, which vkfuse lacks; save it as F32 or F16", name, found->second);
    }
  };
  for (const Input& input : graph.inputs) check(input.default_value);
  for (const Node& node : graph.nodes) std::for_each(node.inputs.begin(), node.inputs.end(), check);
  std::for_each(graph.outputs.begin(), graph.outputs.end(), check);
}

void read_weights(const std::string& name, ModelFile& model) {
  const FileBytes file = within(
      "weights", [&] { return read_file(model.files.emplace_back(find_beside(model.files[0], name))); });
  within(name, [&] {
    Safetensors weights = parse_safetensors(file);
    check_foreign_tensors(weights, model.graph);
    for (auto& [key, tensor] : weights.tensors) add_constant(model.graph, key, std::move(tensor));
  });
}

// In a file an input may have the name of its default. In a Graph each name has one meaning.
void rename_own_defaults(Graph& graph) {
  for (Input& input : graph.inputs) {
    if (input.default_value != input.name || !graph.constant(input.name)) continue;
    input.default_value += ".default";
    add_constant(graph, input.default_value, graph.constants.extract(input.name).mapped());
  }
}

void check_version(const JsonValue& root) {
  const std::optional<JsonValue> version = root.is_object() ? root.find("vkfuse") : std::nullopt;
  if (!version) invalid("not a vkfuse graph: it needs an object with the key \"vkfuse\": 1");
  if (version->integer() > kGraphVersion) {
    unsupported("the graph has format version {}, but this vkfuse reads version {}; use a newer vkfuse",
                version->integer(), kGraphVersion);
  }
  if (version->integer() < 1) invalid("there is no format version {}", version->integer());
}

void check_nodes(const std::vector<Node>& nodes) {
  for (const Node& node : nodes) {
    if (node.is_group()) {
      check_nodes(node.body);
    } else {
      within(describe(node), [&] { check_node(node); });
    }
  }
}

}  // namespace

ModelFile read_json_model(std::string_view text, const std::filesystem::path& path, const Names& cut_at) {
  const JsonValue root = JsonValue::parse(text);
  check_version(root);
  root.allow_keys({"vkfuse", "name", "inputs", "weights", "constants", "nodes", "outputs", "metadata"});
  ModelFile model{.files = {path}};
  Graph& graph = model.graph;
  graph.name = optional_string(root, "name");
  if (const auto metadata = root.find("metadata")) graph.metadata = metadata->dump();
  read_items("input", root.at("inputs").list(), [&](const JsonValue& json) {
    graph.inputs.push_back(read_input(json, root.at("vkfuse").integer()));
  });
  read_items("constant", optional_list(root, "constants"),
             [&](const JsonValue& json) { read_constant(json, graph); });
  read_items("node", root.at("nodes").list(),
             [&](const JsonValue& json) { graph.nodes.push_back(read_node(json)); });
  graph.outputs = root.at("outputs").strings();
  if (const auto weights = root.find("weights")) read_weights(weights->string(), model);
  rename_own_defaults(graph);
  sort_nodes(graph);
  cut_model(model, cut_at);
  check_nodes(graph.nodes);
  return model;
}

}  // namespace vkfuse
