// Computes once what several nodes compute alike.

#include "passes/constants.hpp"
#include "passes/passes.hpp"

namespace vkfuse::passes {

void merge_duplicates(Editor& editor) {
  std::unordered_map<std::string, const Node*> seen;
  seen.reserve(editor.node_count());
  editor.sweep([&](Editor& self, const Node& node) {
    const auto [entry, is_first] = seen.try_emplace(signature(self, node), &node);
    if (is_first) return;
    const Node& first = *entry->second;
    std::vector<Editor::Replacement> replacements;
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (!node.has_output(i)) continue;
      if (self.producer(first.outputs[i]) != &first || !self.can_forward(node.outputs[i], first.outputs[i]))
        return;
      replacements.push_back({node.outputs[i], first.outputs[i]});
    }
    self.replace(replacements, "removed: it repeats " + describe(first));
  });
}

}  // namespace vkfuse::passes
