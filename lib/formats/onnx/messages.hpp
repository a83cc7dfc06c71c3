#pragma once

#include <map>
#include <optional>
#include <string_view>

#include "formats/onnx/wire.hpp"
#include "graph/graph.hpp"

// The parts of onnx.proto that vkfuse reads. Views point into the file. A tensor or a subgraph stays encoded
// until it is needed, so decoding never recurses.
namespace vkfuse::onnx {

using Properties = std::map<std::string, std::string>;
using Opsets = std::map<std::string, int64_t>;  // by domain; the standard one is ""

struct TensorProto {
  std::string name;
  int32_t data_type = 0;
  Shape dims;
  std::optional<Bytes> raw_data;
  std::vector<double> floats;  // float_data or double_data
  Ints ints;                   // int32_data or int64_data
  bool is_external = false;
  Properties external_data;
};

struct SparseTensorProto {
  TensorProto values;
  TensorProto indices;
  Shape dims;
};

struct AttributeProto {
  enum class Kind { plain, strings, tensor, sparse_tensor, graph, other };

  Kind kind = Kind::other;
  Attr value;             // of a plain one, and strings with commas between
  Bytes message;          // of a tensor or a graph
  std::string reference;  // in a function: the caller's attribute that gives the value
};
using Attributes = std::map<std::string, AttributeProto>;

struct NodeProto {
  std::string name;
  std::string op_type;
  std::string domain;
  std::string overload;
  Names inputs;
  Names outputs;
  Attributes attributes;
  size_t encoded_bytes = 0;
};

struct ValueInfoProto {
  std::string name;
  bool is_tensor = false;
  int32_t elem_type = 0;
  std::optional<std::vector<Dim>> dims;  // an open dimension may have an empty name
};

struct GraphProto {
  std::string name;
  std::vector<NodeProto> nodes;
  std::vector<TensorProto> initializers;
  std::vector<SparseTensorProto> sparse_initializers;
  std::vector<ValueInfoProto> inputs;
  Names outputs;
  std::vector<ValueInfoProto> output_types;
};

struct FunctionProto {
  std::string name;
  std::string domain;
  std::string overload;
  Names inputs;
  GraphProto body;  // its nodes and outputs
  Attributes defaults;
  Opsets opsets;
};

struct ModelProto {
  int64_t ir_version = 0;
  Opsets opsets;
  std::optional<Bytes> graph;
  Properties metadata;
  std::vector<FunctionProto> functions;
};

// Each throws `invalid` for bytes that are not such a message.
ModelProto decode_model(Bytes bytes);
GraphProto decode_graph(Bytes bytes);
TensorProto decode_tensor(Bytes bytes);
SparseTensorProto decode_sparse_tensor(Bytes bytes);

}  // namespace vkfuse::onnx
