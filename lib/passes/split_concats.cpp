// concat(a, b, ..., z) = concat(concat(a, ..., p), concat(q, ..., z))
//
// A kernel tests each input of a concat for each element, and can bind only so many.

#include <algorithm>

#include "base/error.hpp"
#include "passes/passes.hpp"

namespace vkfuse::passes {
namespace {

constexpr size_t kWidestConcat = 24;
constexpr size_t kConcatFanIn = 16;

void split_concat(Editor& editor, const Node& node) {
  if (node.op != "concat" || node.inputs.size() <= kWidestConcat) return;
  Names level = node.inputs;
  while (level.size() > 1) {
    Names next;
    for (auto first = level.begin(); first != level.end();) {
      const auto last = first + std::min<ptrdiff_t>(kConcatFanIn, level.end() - first);
      next.push_back(last - first == 1 ? *first : editor.build().add("concat", {first, last}, node.attrs));
      first = last;
    }
    level = std::move(next);
  }
  editor.replace(node, level[0], fmt::format("its {} inputs are joined in stages", node.inputs.size()));
}

}  // namespace

void split_concats(Editor& editor) { editor.sweep(split_concat); }

}  // namespace vkfuse::passes
