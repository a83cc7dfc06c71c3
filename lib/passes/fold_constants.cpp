// Computes the nodes whose inputs are all constants.

#include "base/error.hpp"
#include "passes/constants.hpp"
#include "passes/passes.hpp"

namespace vkfuse::passes {
namespace {

// Masks and position tables are worth storing. Past this, a broadcast is cheaper to redo than to read.
constexpr size_t kLargestGrowthBytes = size_t{16} << 20;

size_t bytes_of(const Editor& editor, const Names& values) {
  size_t bytes = 0;
  for (const std::string& value : values) bytes += value.empty() ? 0 : editor.type(value).bytes();
  return bytes;
}

// A cast alone may widen a constant eightfold.
bool blows_up(const Editor& editor, const Node& node) {
  return bytes_of(editor, node.outputs) >
         sizeof(double) * bytes_of(editor, node.inputs) + kLargestGrowthBytes;
}

}  // namespace

void fold_constants(Editor& editor) {
  // Layers that share a weight must share its transpose too. Names, not tensors, so that memory is freed.
  std::unordered_map<std::string, std::string> folded;
  editor.sweep([&](Editor& self, const Node& node) {
    if (!has_only_constant_inputs(self, node)) return;
    if (blows_up(self, node)) {
      return self.refuse(node,
                         fmt::format("not folded: its result would take {} bytes, far more than its inputs",
                                     bytes_of(self, node.outputs)));
    }
    if (node.outputs.size() == 1) {
      std::string& earlier = folded[signature(self, node)];
      const Tensor* same = self.constant(earlier);
      if (same && same->type() == self.type(node.outputs[0])) {
        return self.replace(node, earlier, "the same constant as '" + earlier + "'");
      }
      earlier = node.outputs[0];
    }
    fold(self, node, evaluate(self, node));
  });
}

}  // namespace vkfuse::passes
