#pragma once

#include <unordered_map>

#include "graph/schema.hpp"
#include "sizes/padding.hpp"

namespace vkfuse::sizes {

// Thrown to start again with other assumptions.
struct Revision {
  std::map<size_t, Size> symbols;  // to replace
  Point capacity;
  std::string cause;
};

// Follows a graph node by node, with sizes as expressions, and writes the padded graph. The rules of the
// operators are written in its terms.
class Tracer {
 public:
  Tracer(const Graph& source, const Assumptions& assumed);
  Padding run();

  // Sizes. Each answer is the live point's, and becomes a condition.
  bool is_zero(const Size& size);
  bool at_least(const Size& a, const Size& b);
  Size min(const Size& a, const Size& b);
  Size max(const Size& a, const Size& b) { return a + b - min(a, b); }
  void require_equal(const Size& a, const Size& b);
  void require_at_least(const Size& a, const Size& b);
  Sizes broadcast(Sizes a, Sizes b);
  int64_t live(const Size& size) const { return size.at(padding_.assumed.live); }
  int64_t capacity(const Size& size) const { return size.at(padding_.assumed.capacity); }
  Shape capacities(const Sizes& sizes) const { return shape_at(sizes, padding_.assumed.capacity); }
  // Returns only if nothing varies.
  void pin(const Sizes& sizes) const;
  int64_t fixed(const Size& size) const { return pin({size}), capacity(size); }

  // Values. One that follows from sizes alone, and is small, is known by its elements, and enters the graph
  // only when a kernel needs it.
  const Sizes& dims(const std::string& value);
  DType dtype(const std::string& value) const { return padding_.graph.type_of(value).dtype; }
  const Tensor* constant(const std::string& value) const { return padding_.graph.constant(value); }
  std::optional<Sizes> elements(const std::string& value) const;
  void define(const std::string& value, const TensorType& type, const Sizes& elements);
  // The elements of a static input.
  Sizes listed(const Node& node, size_t input, const Ints& fallback = {});
  const Node* producer(const std::string& value) const;
  // At the capacity, for the geometry of an op whose static inputs do not vary.
  NodeView view(const Node& node);
  // The same with those that do replaced by constants.
  Node at_capacity(Node node);

  // Adds the node, all of whose outputs have these dimensions.
  void emit(Node node, const Sizes& dims);
  // Adds it with all that it reads pinned.
  void emit_fixed(const Node& node);
  // Helpers of the current node. Each returns a new value.
  std::string add(std::string op, Names inputs, const Sizes& dims, Attrs attrs = {});
  // The same by the op's own rule, which finds the dimensions. `output` may name the value.
  std::string apply(std::string op, Names inputs, Attrs attrs = {}, std::string output = {});
  std::string cast(const std::string& value, DType to);
  std::string scalar(DType dtype, double value);
  std::string list(const Sizes& sizes);
  std::string reshaped(const std::string& value, const Sizes& dims);
  // Tables with one key are one table.
  std::string table(const std::string& key, DType dtype, const Sizes& dims,
                    std::function<void(const Point&, Tensor&)> fill);
  // The value with `fill` in its spare elements along these axes.
  std::string masked(const std::string& value, const std::vector<size_t>& axes, double fill);
  // Gives the current node's output this value.
  void finish(const Node& node, const std::string& value, size_t output = 0);
  // Later nodes read `by`, which has the same live elements, so that only one of the two need be stored.
  void prefer(const std::string& value, const std::string& by);
  // Notes that a carried output is an input with `tail` after it.
  void note_append(const std::string& output, const std::string& input, const std::string& tail, size_t axis);

 private:
  void visit(Node node);
  void join_tails();
  std::optional<Node> slice_behind(const std::string& value) const;
  std::string sliced_alike(Node slice, const std::string& other);
  bool fold(const Node& node);
  bool decide(const Condition& yes, const Condition& no);
  void assume(const Condition& condition);
  [[noreturn]] void pin_symbols(const std::set<size_t>& symbols) const;
  void enter(const std::string& value);
  std::vector<TensorType> append(Node node);
  void set_dims(const std::string& value, const Sizes& dims);
  std::string fresh(const std::string& stem);

  const Graph* source_;
  Padding padding_;
  const Node* current_ = nullptr;
  std::unordered_map<std::string, Sizes> dims_;
  std::unordered_map<std::string, Sizes> elements_;
  std::unordered_map<std::string, size_t> producers_;
  std::unordered_map<std::string, std::string> made_;  // tables and masked values, by key
  std::unordered_map<std::string, std::string> preferred_;
  std::set<std::string> entered_;
  std::set<std::string> assumed_;
  std::set<size_t> in_data_;  // the symbols that the device computes with
  size_t helpers_ = 0;
};

// The rules. Each returns false if the node is not of its kind.
bool trace_arithmetic(Tracer& tracer, const Node& node);
bool trace_attention(Tracer& tracer, const Node& node);
bool trace_view(Tracer& tracer, const Node& node);
bool trace_move(Tracer& tracer, const Node& node);
bool trace_gather(Tracer& tracer, const Node& node);
bool trace_scatter(Tracer& tracer, const Node& node);
bool trace_item(Tracer& tracer, const Node& node);
bool trace_norm(Tracer& tracer, const Node& node);
bool trace_sum(Tracer& tracer, const Node& node);
bool trace_window(Tracer& tracer, const Node& node);

}  // namespace vkfuse::sizes
