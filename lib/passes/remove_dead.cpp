// Removes the nodes that no output needs.

#include "base/error.hpp"
#include "passes/passes.hpp"

namespace vkfuse::passes {

void remove_dead(Editor& editor) {
  editor.sweep([](Editor& self, const Node& node) {
    if (self.remove_if_unused(node)) {
      self.report().changes.push_back(fmt::format("{}: removed, with all that only it read", describe(node)));
    }
  });
}

}  // namespace vkfuse::passes
