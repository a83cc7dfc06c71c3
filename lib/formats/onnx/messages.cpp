#include "formats/onnx/messages.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

// The numbers in this file's `case` labels are the field numbers of onnx.proto.
namespace vkfuse::onnx {
namespace {

// The last occurrence of one string or message field.
std::optional<Bytes> find_field(Bytes message, uint32_t number) {
  std::optional<Bytes> found;
  for (Fields field(message); field.next();) {
    if (field.number() == number) found = field.bytes();
  }
  return found;
}

std::string text_field(Bytes message, uint32_t number) {
  return to_utf8(find_field(message, number).value_or(""));
}

std::string standard_as_empty(const std::string& domain) { return domain == "ai.onnx" ? "" : domain; }

void add_property(Bytes entry, Properties& properties) {
  properties[text_field(entry, 1)] = text_field(entry, 2);
}

void add_opset(Bytes entry, Opsets& opsets) {
  for (Fields field(entry); field.next();) {
    if (field.number() == 2) opsets[standard_as_empty(text_field(entry, 1))] = field.integer();
  }
}

// For AttributeProto.type. A writer may leave out a value that is zero or empty.
AttributeProto empty_attribute(int64_t type) {
  using Kind = AttributeProto::Kind;
  switch (type) {
    case 1: return {Kind::plain, 0.0};
    case 2: return {Kind::plain, int64_t{0}};
    case 3: return {Kind::plain, std::string()};
    case 6: return {Kind::plain, std::vector<double>()};
    case 7: return {Kind::plain, Ints()};
    default: return {};
  }
}

void add_attribute(Bytes bytes, Attributes& attributes) {
  using Kind = AttributeProto::Kind;
  const std::string name = text_field(bytes, 1);
  if (name.starts_with("__")) return;        // ONNX leaves these to tools
  std::map<int64_t, AttributeProto> values;  // by AttributeProto.type
  std::vector<double> floats;
  Ints ints;
  Names strings;
  int64_t type = 0;
  for (Fields field(bytes); field.next();) {
    switch (field.number()) {
      case 2: values[1] = {Kind::plain, field.real()}; break;
      case 3: values[2] = {Kind::plain, field.integer()}; break;
      case 4: values[3] = {Kind::plain, field.text()}; break;
      case 5: values[4] = {Kind::tensor, {}, field.bytes()}; break;
      case 6: values[5] = {Kind::graph, {}, field.bytes()}; break;
      case 7: field.append_floats(floats); break;
      case 8: field.append_integers(ints); break;
      case 9: strings.push_back(field.text()); break;
      case 20: type = field.integer(); break;
      case 22: values[11] = {Kind::sparse_tensor, {}, field.bytes()}; break;
      default: break;
    }
  }
  if (!floats.empty()) values[6] = {Kind::plain, std::move(floats)};
  if (!ints.empty()) values[7] = {Kind::plain, std::move(ints)};
  if (!strings.empty()) values[8] = {Kind::strings, join(strings, ",")};
  if (type == 0 && !values.empty()) type = values.begin()->first;  // the first IR version had no types
  AttributeProto attribute = values.contains(type) ? std::move(values[type]) : empty_attribute(type);
  attribute.reference = text_field(bytes, 21);
  if (!attributes.emplace(name, std::move(attribute)).second)
    invalid("a node has the attribute '{}' twice", name);
}

NodeProto decode_node(Bytes bytes) {
  NodeProto node{.encoded_bytes = bytes.size()};
  for (Fields field(bytes); field.next();) {
    switch (field.number()) {
      case 1: node.inputs.push_back(field.text()); break;
      case 2: node.outputs.push_back(field.text()); break;
      case 3: node.name = field.text(); break;
      case 4: node.op_type = field.text(); break;
      case 5: add_attribute(field.bytes(), node.attributes); break;
      case 7: node.domain = standard_as_empty(field.text()); break;
      case 8: node.overload = field.text(); break;
      default: break;
    }
  }
  if (node.op_type.empty()) invalid("node '{}' has no operator", node.name);
  return node;
}

std::vector<Dim> decode_shape(Bytes bytes) {
  std::vector<Dim> dims;
  for (Fields dimension(bytes); dimension.next();) {
    if (dimension.number() != 1) continue;
    Dim& dim = dims.emplace_back(std::string());
    for (Fields field(dimension.bytes()); field.next();) {
      if (field.number() == 1) dim = field.integer();
      if (field.number() == 2) dim = field.text();
    }
  }
  return dims;
}

ValueInfoProto decode_value_info(Bytes bytes) {
  const std::optional<Bytes> tensor_type = find_field(find_field(bytes, 2).value_or(""), 1);
  ValueInfoProto info{.name = text_field(bytes, 1), .is_tensor = tensor_type.has_value()};
  for (Fields field(tensor_type.value_or("")); field.next();) {
    if (field.number() == 1) info.elem_type = static_cast<int32_t>(field.integer());
    if (field.number() == 2) info.dims = decode_shape(field.bytes());
  }
  return info;
}

FunctionProto decode_function(Bytes bytes) {
  FunctionProto function;
  for (Fields field(bytes); field.next();) {
    switch (field.number()) {
      case 1: function.name = field.text(); break;
      case 4: function.inputs.push_back(field.text()); break;
      case 5: function.body.outputs.push_back(field.text()); break;
      case 7: function.body.nodes.push_back(decode_node(field.bytes())); break;
      case 9: add_opset(field.bytes(), function.opsets); break;
      case 10: function.domain = standard_as_empty(field.text()); break;
      case 11: add_attribute(field.bytes(), function.defaults); break;
      case 13: function.overload = field.text(); break;
      default: break;
    }
  }
  return function;
}

}  // namespace

TensorProto decode_tensor(Bytes bytes) {
  TensorProto tensor;
  for (Fields field(bytes); field.next();) {
    switch (field.number()) {
      case 1: field.append_integers(tensor.dims); break;
      case 2: tensor.data_type = static_cast<int32_t>(field.integer()); break;
      case 4: field.append_floats(tensor.floats); break;
      case 5:
      case 11:
      case 7: field.append_integers(tensor.ints); break;
      case 8: tensor.name = field.text(); break;
      case 9: tensor.raw_data = field.bytes(); break;
      case 10: field.append_doubles(tensor.floats); break;
      case 13: add_property(field.bytes(), tensor.external_data); break;
      case 14: tensor.is_external = field.integer() == 1; break;
      default: break;
    }
  }
  return tensor;
}

SparseTensorProto decode_sparse_tensor(Bytes bytes) {
  SparseTensorProto tensor;
  for (Fields field(bytes); field.next();) {
    if (field.number() == 1) tensor.values = decode_tensor(field.bytes());
    if (field.number() == 2) tensor.indices = decode_tensor(field.bytes());
    if (field.number() == 3) field.append_integers(tensor.dims);
  }
  return tensor;
}

GraphProto decode_graph(Bytes bytes) {
  GraphProto graph;
  for (Fields field(bytes); field.next();) {
    switch (field.number()) {
      case 1: graph.nodes.push_back(decode_node(field.bytes())); break;
      case 2: graph.name = field.text(); break;
      case 5: graph.initializers.push_back(decode_tensor(field.bytes())); break;
      case 11: graph.inputs.push_back(decode_value_info(field.bytes())); break;
      case 12:
        graph.outputs.push_back(graph.output_types.emplace_back(decode_value_info(field.bytes())).name);
        break;
      case 15: graph.sparse_initializers.push_back(decode_sparse_tensor(field.bytes())); break;
      default: break;
    }
  }
  return graph;
}

ModelProto decode_model(Bytes bytes) {
  ModelProto model;
  for (Fields field(bytes); field.next();) {
    switch (field.number()) {
      case 1: model.ir_version = field.integer(); break;
      case 7: model.graph = field.bytes(); break;
      case 8: add_opset(field.bytes(), model.opsets); break;
      case 14: add_property(field.bytes(), model.metadata); break;
      case 25: model.functions.push_back(decode_function(field.bytes())); break;
      default: break;
    }
  }
  return model;
}

}  // namespace vkfuse::onnx
