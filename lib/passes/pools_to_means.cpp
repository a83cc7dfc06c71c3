// An average pool whose one window is the whole plane is a mean, which a kernel can spread over many threads.

#include <numeric>

#include "graph/geometry.hpp"
#include "passes/passes.hpp"

namespace vkfuse::passes {
namespace {

void pool_to_mean(Editor& editor, const Node& node) {
  if (node.op != "average_pool") return;
  const Window window = window_of(editor.view(node));
  const Ints none(window.kernel.size(), 0);
  const Ints ones(window.kernel.size(), 1);
  if (window.kernel != window.input || window.output != ones || window.dilation != ones ||
      window.pad_begin != none || window.pad_end != none) {
    return;
  }
  Ints axes(window.kernel.size());
  std::iota(axes.begin(), axes.end(), 2);
  Builder& build = editor.build();
  editor.replace(node, build.add("reduce_mean", {node.inputs[0], build.list(axes)}), "became a mean");
}

}  // namespace

void pools_to_means(Editor& editor) { editor.sweep(pool_to_mean); }

}  // namespace vkfuse::passes
