#pragma once

#include <optional>
#include <unordered_set>

#include "graph/graph.hpp"

namespace vkfuse::onnx {

// The graph that an import is building. Its values have no types yet, so whatever depends on a shape is
// written as shape arithmetic, which folds away later.
class Draft {
 public:
  Graph& graph() { return graph_; }

  // Keeps `fresh_name` from giving this one.
  void reserve(const std::string& name) { taken_.insert(name); }
  std::string fresh_name(const std::string& stem);

  // Throws if the name is taken by another constant.
  void define_constant(const std::string& name, Tensor value);

  // Whether the value is a constant, or has been computed from constants alone.
  bool is_fixed(const std::string& name) const { return graph_.constant(name) || fixed_.contains(name); }

  // From now on, helper nodes and constants belong to the user's node with this label.
  void begin_node(const std::string& label) { label_ = label; }
  // The trip of the innermost loop that is being written, or an empty name.
  const std::string& loop_trip() const { return loop_trip_; }
  void set_loop_trip(const std::string& trip) { loop_trip_ = trip; }
  // The width of a constant whose integers were narrower than the bytes that now hold them.
  std::optional<int64_t> packed_bits(const std::string& name) const;
  void note_packed(const std::string& name, int64_t bits) { packed_bits_[name] = bits; }

  // Each makes a helper, and returns the name of its value.
  std::string constant(Tensor value);
  std::string list(const Ints& values) { return constant(Tensor::list(values)); }
  std::string add(std::string op, Names inputs, Attrs attrs = {});

  // Checks the node against its schema, and appends it.
  void append(Node node);

 private:
  Graph graph_;
  std::string label_;
  std::string loop_trip_;
  std::unordered_map<std::string, int64_t> packed_bits_;
  std::unordered_set<std::string> taken_;
  std::unordered_set<std::string> fixed_;
  std::unordered_map<std::string, size_t> last_suffix_;  // by stem
};

}  // namespace vkfuse::onnx
