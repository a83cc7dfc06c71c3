#include "codegen/task.hpp"

#include <algorithm>

namespace vkfuse {

const Node* Task::producer(const std::string& value) const {
  const auto found =
      std::find_if(nodes.begin(), nodes.end(), [&](const Node& n) { return n.outputs[0] == value; });
  return found == nodes.end() ? nullptr : &*found;
}

std::vector<const Node*> Task::anchors() const {
  std::vector<const Node*> found;
  for (const Node& node : nodes) {
    if (schema_of(node.op).kind == OpKind::anchor) found.push_back(&node);
  }
  return found;
}

}  // namespace vkfuse
