#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <variant>
#include <vector>

#include "base/tensor.hpp"

namespace vkfuse {

using Attr = std::variant<int64_t, double, std::string, Ints, std::vector<double>>;
using Attrs = std::map<std::string, Attr, std::less<>>;

struct Node {
  std::string op;
  Names inputs;   // an empty name is an optional input that is left out
  Names outputs;  // likewise
  Attrs attrs;
  std::string name;
  std::vector<Node> body;  // of a "fused" node: its meaning, in dependency order, in the graph's names
  Names origins;           // labels of the user's nodes that this one came from; empty for one of those
  bool keep_fp32 = false;  // under fp16 precision, its weights and results stay float32

  bool is_group() const { return op == "fused"; }
  bool has_input(size_t index) const { return index < inputs.size() && !inputs[index].empty(); }
  bool has_output(size_t index) const { return index < outputs.size() && !outputs[index].empty(); }
  bool has_attr(std::string_view key) const { return attrs.contains(key); }
  // Each throws if the attribute has another type. An integer serves as a float.
  int64_t int_attr(std::string_view key, int64_t fallback) const;
  double float_attr(std::string_view key, double fallback) const;
  std::string string_attr(std::string_view key, std::string_view fallback) const;
  Ints ints_attr(std::string_view key, Ints fallback = {}) const;

  // What the user calls this node: its name, or else its first output.
  const std::string& label() const;
  // `origins`, or the label if there are none.
  Names sources() const;
};

// "node 'stem' (conv2d)", naming the user's node.
std::string describe(const Node& node);

// A size, or the name of an open dimension.
using Dim = std::variant<int64_t, std::string>;

struct Input {
  std::string name;
  DType dtype = DType::float32;
  std::vector<Dim> dims;
  std::string default_value;  // the name of a constant, or empty
  bool has_rank = true;       // or else `dims` is empty, and any shape will do
  bool is_carried = false;    // from an output, so it needs no value either
};

inline bool is_open(const Dim& dim) { return std::holds_alternative<std::string>(dim); }
inline bool is_open(const Input& input) {
  return !input.has_rank || std::ranges::any_of(input.dims, [](const Dim& dim) { return is_open(dim); });
}
inline bool is_open(const Input& input, size_t axis) { return !input.has_rank || is_open(input.dims[axis]); }
inline bool allows(const Input& input, const Shape& shape) {
  return !input.has_rank || std::ranges::equal(input.dims, shape, [](const Dim& dim, int64_t size) {
    return is_open(dim) || dim == Dim(size);
  });
}

struct SizeRange {
  int64_t least = 0;
  int64_t most = 0;
};

// Values are known by name: each is an input, a constant, or the output of one node.
struct Graph {
  std::string name;
  std::vector<Input> inputs;
  std::unordered_map<std::string, Tensor> constants;
  std::vector<Node> nodes;  // in dependency order, once `sort_nodes` has run
  Names outputs;
  std::string metadata;                     // JSON text, or empty
  std::map<std::string, SizeRange> ranges;  // that the user expects of open dimensions; they are not saved
  // Of the inputs and of all node outputs, those inside groups too. Filled by `infer_types`, and kept
  // current by every pass.
  std::unordered_map<std::string, TensorType> types;

  // Throws for an unknown name.
  const TensorType& type_of(const std::string& value) const;
  const Shape& shape_of(const std::string& value) const { return type_of(value).shape; }
  // Null if the value is not a constant.
  const Tensor* constant(const std::string& value) const;
};

// Checks that every name is defined once and that there is no cycle, and puts the nodes, and the body of each
// group, in dependency order. Nodes that are in order stay as they are.
void sort_nodes(Graph& graph);

// The nodes with each group replaced by its body.
std::vector<Node> open_groups(std::vector<Node> nodes);
// The same, without copies.
std::vector<const Node*> flattened(const std::vector<Node>& nodes);

}  // namespace vkfuse
