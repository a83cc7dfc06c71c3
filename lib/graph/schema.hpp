#pragma once

#include <functional>
#include <string_view>

#include "graph/formula.hpp"
#include "graph/graph.hpp"
#include "graph/traits.hpp"

namespace vkfuse {

// A node with what is known of its inputs: all that shape inference and the geometry of an op may look at.
class NodeView {
 public:
  // For a graph in which the node's static inputs are constants, as they are after constant folding.
  NodeView(const Node& node, const Graph& graph);
  // One entry an input, null where it is left out or, in `values`, not known.
  NodeView(const Node& node, std::vector<const TensorType*> types, std::vector<const Tensor*> values);

  const Node& node() const { return *node_; }
  const TensorType& type(size_t input) const;
  const Shape& shape(size_t input) const { return type(input).shape; }
  DType dtype(size_t input) const { return type(input).dtype; }
  size_t rank(size_t input) const { return type(input).rank(); }
  const std::string& name(size_t input) const { return node_->inputs.at(input); }
  // The value of a static input. Throws `unsupported` if it depends on data.
  const Tensor& value(size_t input) const;
  // The value of any input, or null if it is left out or not known.
  const Tensor* known(size_t input) const { return input < values_.size() ? values_[input] : nullptr; }

 private:
  const Node* node_;
  std::vector<const TensorType*> types_;
  std::vector<const Tensor*> values_;
};

// How an op takes part in fusion.
enum class OpKind {
  elementwise,  // a function of its broadcast inputs at one position
  view,         // each output element is read from positions of the inputs that its own position decides
  anchor,       // needs a loop of its own
  composite,    // always lowers to other ops
};

enum class AttrType { integer, number, string, integers, numbers };

struct AttrSchema {
  std::string_view name;
  AttrType type = AttrType::integer;
  double fallback = 0;  // the default of an elementwise op's number, or integer
  std::vector<std::string_view>
      choices;  // the values that a string may have, the default first; empty for any
};

// The `max_inputs` or `max_outputs` of an op that takes any number.
constexpr size_t kAnyCount = static_cast<size_t>(-1);

class Builder;

struct Schema {
  std::string_view name;
  Traits traits = 0;
  OpKind kind = OpKind::anchor;
  size_t min_inputs = 1;
  size_t max_inputs = 1;
  size_t max_outputs = 1;
  std::vector<AttrSchema> attrs;
  // Inputs that must be known before the run, such as a target shape. Kernels never load them.
  std::vector<size_t> static_inputs;
  // Checks the node and gives a type for each output. A composite op has none: it is typed by lowering it.
  std::function<std::vector<TensorType>(const NodeView&)> infer;
  // Writes the node as simpler ones and returns the value of each output. Returns none, having added nothing,
  // if the node is primitive as it stands. Only Builder calls it.
  std::function<Names(const NodeView&, Builder&)> lower;
  // Inputs of which only the type matters, such as that of `shape`.
  std::vector<size_t> type_only_inputs;
  // Throws `unsupported` for a form that vkfuse does not run. It reads no type, so that it can judge a node
  // that comes after another refused one.
  std::function<void(const NodeView&)> refuse;
  Formula formula;  // of a primitive elementwise op

  bool is_static(size_t input) const;
  bool is_type_only(size_t input) const;
};

// Sorted by name. "fused" is not among them.
const std::vector<Schema>& all_schemas();
const Schema* find_schema(std::string_view op);
// Throws for an unknown op, and suggests the nearest.
const Schema& schema_of(std::string_view op);

// Whether the node's op has any of them.
inline bool has_trait(const Node& node, Traits traits) {
  return !node.is_group() && (schema_of(node.op).traits & traits) != 0;
}

// Checks the op, the number of inputs and outputs, and the attributes' names and types.
void check_node(const Node& node);

// The value of a string attribute that has `choices`, or else its default.
std::string choice_of(const Node& node, std::string_view attr);

// The inputs whose elements the node reads at run time: those that are not static, type-only or left out.
Names data_inputs(const Node& node);

}  // namespace vkfuse
