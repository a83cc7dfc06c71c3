#pragma once

#include "formats/onnx/draft.hpp"

namespace vkfuse::onnx {

// Sequences live on the host. But where the file alone tells which tensors a sequence holds, what is taken
// out of it again can be computed without it.
class Sequences {
 public:
  explicit Sequences(Draft& draft) : draft_(&draft) {}

  bool is_known(const std::string& name) const { return items_.contains(name); }

  // Notes the items of a sequence that the node makes. Of a node that reads a known sequence, adds the plain
  // ops that do the same, and returns true. The node's op is still ONNX's.
  bool resolve(const Node& node);

 private:
  void note(const Node& node, Names items);
  void concatenate(const Node& node, Names items);

  bool take_item(const Node& node, int64_t position);

  Draft* draft_;
  std::unordered_map<std::string, Names> items_;
  std::unordered_map<std::string, Node> splits_;  // by sequence: the SplitToSequence that makes it
};

}  // namespace vkfuse::onnx
