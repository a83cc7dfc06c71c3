#pragma once

#include <string_view>

#include "graph/schema.hpp"

namespace vkfuse {

// Makes primitive nodes for a graph that has its types. New constants and the types of new values go into
// the graph at once. The nodes are collected, in dependency order, for the caller to put in their place.
class Builder {
 public:
  explicit Builder(Graph& graph) : graph_(&graph) {}

  // From now on, new nodes stand for `node`: they take its sources and `keep_fp32`, and new values are named
  // after it.
  void derive_from(const Node& node);
  // Sets `keep_fp32` on the remaining nodes that stand for it, whose values may exceed the range of a half.
  void keep_fp32() { origin_.keep_fp32 = true; }

  // Adds a node as it is if it is primitive, or else the primitive nodes that compute the same outputs.
  // Returns whether it was lowered. Its static inputs must be constants, and it may not be a group.
  bool add_node(Node node);
  // Adds a node with one new output, lowered as by `add_node`, and returns the name of that output.
  std::string add(std::string_view op, Names inputs, Attrs attrs = {});

  // Each returns the name of a new constant.
  std::string constant(Tensor value);
  std::string list(const Ints& values) { return constant(Tensor::list(values)); }
  // Of rank 0, with the element type of the value `like`.
  std::string scalar_like(const std::string& like, double value);

  // Each returns `value` itself if it would not change.
  std::string reshape(const std::string& value, const Shape& shape);
  std::string transpose(const std::string& value, const Ints& permutation);
  std::string broadcast(const std::string& value, const Shape& shape);
  std::string cast(const std::string& value, DType dtype);
  std::string slice(const std::string& value, size_t axis, int64_t begin, int64_t end);

  const TensorType& type(const std::string& value) const { return graph_->type_of(value); }
  const Shape& shape(const std::string& value) const { return type(value).shape; }

  // A name that no value of the graph has, and that this builder has not given before.
  std::string fresh_name();

  // The nodes added since the last call.
  std::vector<Node> take_nodes();

 private:
  struct Origin {
    std::string stem = "value";
    Names sources;
    bool keep_fp32 = false;
  };

  bool emit(Node node);
  void name_results(const Node& node, const Names& results, size_t first_node);

  Graph* graph_;
  std::vector<Node> nodes_;
  Origin origin_;
  std::unordered_map<std::string, size_t> last_suffix_;  // by stem
};

// The primitive nodes that compute the outputs of `node`: the node alone, if it is primitive. To lower many
// nodes, give them all to one Builder.
std::vector<Node> lower_node(const Node& node, Graph& graph);

// The same, as a graph of its own, whose constants include the inputs that `view` knows.
Graph lower_alone(const NodeView& view);

// Checks a node of any op but "fused", and gives a type for each of its outputs. Errors name the node.
std::vector<TensorType> output_types(const NodeView& view);

}  // namespace vkfuse
