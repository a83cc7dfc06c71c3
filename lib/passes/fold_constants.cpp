// Computes the nodes whose inputs are all constants.

#include <set>

#include "base/error.hpp"
#include "passes/constants.hpp"
#include "passes/passes.hpp"

namespace vkfuse::passes {
namespace {

// Masks and position tables are worth storing. Past this, a broadcast is cheaper to redo than to read.
constexpr int64_t kLargestGrowth = int64_t{1} << 22;

// Each value counts once, or a chain that joins a value to itself would double at every node.
int64_t count_of(const Editor& editor, const Names& values) {
  int64_t count = 0;
  for (const std::string& value : std::set(values.begin(), values.end()))
    count += value.empty() ? 0 : editor.type(value).count();
  return count;
}

}  // namespace

void fold_constants(Editor& editor) {
  // Layers that share a weight must share its transpose too. Names, not tensors, so that memory is freed.
  std::unordered_map<std::string, std::string> folded;
  editor.sweep([&](Editor& self, const Node& node) {
    if (!has_only_constant_inputs(self, node) || node.op == "dequantize") return;
    if (const int64_t count = count_of(self, node.outputs);
        count > count_of(self, node.inputs) + kLargestGrowth) {
      return self.refuse(
          node, fmt::format("not folded: its result has {} elements, far more than its inputs", count));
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
