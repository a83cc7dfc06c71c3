// Writes every node as primitive ops, and computes whatever decides a shape.

#include <algorithm>

#include "base/error.hpp"
#include "passes/constants.hpp"
#include "passes/passes.hpp"

namespace vkfuse::passes {
namespace {

// Folds the nodes that lead to a value, whatever their size.
void make_constant(Editor& editor, const std::string& value) {
  Names pending{value};
  while (!pending.empty()) {
    const Node* node = editor.producer(pending.back());
    if (editor.constant(pending.back())) {
      pending.pop_back();
    } else if (!node) {
      unsupported("input '{}' decides a shape, so its value must be given", pending.back());
    } else if (has_only_constant_inputs(editor, *node)) {
      fold(editor, *node, evaluate(editor, *node));
    } else {
      std::copy_if(node->inputs.begin(), node->inputs.end(), std::back_inserter(pending),
                   [](const std::string& input) { return !input.empty(); });
    }
  }
}

// Shapes, axes and bounds are this small. Some ops lower to better ones when such inputs are known.
bool is_small_constant(const Editor& editor, const Node& node) {
  const auto is_small = [&](const std::string& value) {
    return value.empty() || editor.type(value).count() <= 2 * static_cast<int64_t>(kMaxRank);
  };
  return has_only_constant_inputs(editor, node) &&
         std::all_of(node.outputs.begin(), node.outputs.end(), is_small);
}

void lower_one(Editor& editor, const Node& node) {
  if (is_small_constant(editor, node)) return fold(editor, node, evaluate(editor, node));
  const Schema& schema = schema_of(node.op);
  for (const size_t input : schema.static_inputs) {
    if (node.has_input(input)) make_constant(editor, node.inputs[input]);
  }
  if (schema.lower) editor.lower_visited();
}

}  // namespace

void lower(Editor& editor) { editor.sweep(lower_one); }

}  // namespace vkfuse::passes
