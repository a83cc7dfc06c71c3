#pragma once

#include <set>
#include <span>
#include <variant>

#include "formats/onnx/draft.hpp"

// ONNX operators that are written as others on import. No shape is known yet, so an expansion computes with
// sizes as an exporter would, and its sizes may then vary as those of an exported model do.

namespace vkfuse::onnx {

// A number, or the name of an int64 list.
using Extent = std::variant<int64_t, std::string>;

// One node, and the words to write it in. Each function that returns a string adds a value and gives its
// name.
class Expansion {
 public:
  Expansion(Draft& draft, const Node& node) : draft_(&draft), node_(&node) {}

  Draft& draft() const { return *draft_; }
  const Node& node() const { return *node_; }
  bool has(size_t input) const { return node_->has_input(input); }
  // An input or an attribute that the expansion never asks for refuses the node.
  const std::string& input(size_t index);
  std::string optional(size_t index) { return has(index) ? input(index) : ""; }
  int64_t integer(const char* key, std::optional<int64_t> fallback = std::nullopt);
  double number(const char* key, double fallback);
  std::string text(const char* key, std::string_view fallback);
  Ints integers(const char* key);
  std::vector<double> numbers(const char* key);
  // Those that the node has, to hand on.
  Attrs attrs(std::initializer_list<const char*> keys);
  // Gives the node's outputs these values.
  void finish(const Names& results);

  std::string add(std::string op, Names inputs, Attrs attrs = {}) const {
    return draft_->add(std::move(op), std::move(inputs), std::move(attrs));
  }
  std::string list(const Ints& values) const { return draft_->list(values); }
  std::string scalar(int64_t value) const { return draft_->constant(Tensor::list({value}).reshaped({})); }
  std::string floats(const std::vector<double>& values) const;
  // A scalar of the type of `x`, and `op` applied to `x` and such a scalar.
  std::string like(const std::string& x, double value) const;
  std::string with(const char* op, const std::string& x, double value) const {
    return add(op, {x, like(x, value)});
  }
  // `x` itself if the other name is empty.
  std::string plus(const std::string& x, const std::string& y) const {
    return y.empty() ? x : add("add", {x, y});
  }
  std::string cast(const std::string& x, DType dtype) const;

  // A list of one number.
  std::string size(const std::string& x, int64_t axis) const;
  std::string shape(const std::vector<Extent>& parts) const;
  // 0, 1, ... below a size.
  std::string count(const std::string& size) const;
  // A 0 keeps the size of its axis.
  std::string reshape(const std::string& x, const std::vector<Extent>& parts) const {
    return add("reshape", {x, shape(parts)});
  }
  std::string expand(const std::string& x, const std::vector<Extent>& parts) const {
    return add("expand", {x, shape(parts)});
  }
  std::string slice(const std::string& x, int64_t axis, const Extent& begin,
                    const Extent& end = INT64_MAX) const;
  // One place along an axis, which goes.
  std::string pick(const std::string& x, int64_t axis, int64_t place) const;
  std::string unsqueeze(const std::string& x, const Ints& axes) const {
    return add("unsqueeze", {x, list(axes)});
  }
  std::string transpose(const std::string& x, const Ints& order) const {
    return add("transpose", {x}, {{"perm", order}});
  }
  std::string concat(Names parts, int64_t axis) const;
  // Over no axes means over all. They go.
  std::string reduce(const char* op, const std::string& x, const Ints& axes = {}) const;

  // Shapes decide the condition, and the other value is then dropped, whether or not it makes sense.
  std::string choose(const std::string& condition, const std::string& chosen,
                     const std::string& other) const {
    return add("if", {condition, chosen, other});
  }
  std::string has_rank(const std::string& x, int64_t rank) const;

 private:
  Draft* draft_;
  const Node* node_;
  std::set<size_t> read_inputs_;
  std::set<std::string> read_attrs_;
};

struct Expander {
  std::string_view op;  // after its domain and a dot, if that is not the standard one
  Names (*expand)(Expansion&);
};
using Expanders = std::vector<Expander>;

// Those of each file of expansions/.
Expanders attention_expanders();
Expanders classical_expanders();
Expanders fused_expanders();
Expanders quantized_expanders();
Expanders recurrent_expanders();
Expanders standard_expanders();

// Appends what the node means, and returns false if its operator has no expansion.
bool expand_operator(Draft& draft, const Node& node);

}  // namespace vkfuse::onnx
