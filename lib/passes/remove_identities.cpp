// Removes the nodes that hand on one of their inputs unchanged.

#include <algorithm>

#include "graph/geometry.hpp"
#include "passes/constants.hpp"
#include "passes/passes.hpp"

namespace vkfuse::passes {
namespace {

template <typename List, typename Test>
bool all(const List& list, Test test) {
  return std::all_of(list.begin(), list.end(), test);
}

// Whether an op of one operand leaves it alone, given that the result has the operand's type.
bool keeps_every_element(const Editor& editor, const Node& node) {
  if (node.op == "copy" || node.op == "reshape") return true;
  if (node.op == "clamp") return !node.has_attr("min") && !node.has_attr("max");
  const NodeView view = editor.view(node);
  if (node.op == "transpose") {
    const std::vector<size_t> permutation = permutation_of(view);
    return std::is_sorted(permutation.begin(), permutation.end());
  }
  if (node.op == "slice")
    return all(slice_of(view), [](const SliceAxis& a) { return a.step > 0 || a.count < 2; });
  if (node.op == "resize") return all(resize_of(view), [](const ResizeAxis& axis) { return axis.taps == 0; });
  return node.op == "pad" && all(padding_of(view).begin, [](int64_t amount) { return amount == 0; });
}

// The index of the input that the result equals, if their types agree. x + 0 stays: it turns -0 into 0.
std::optional<size_t> surviving_input(const Editor& editor, const Node& node) {
  const auto is = [&](size_t input, double number) {
    return uniform_value(editor, node.inputs[input]) == number;
  };
  if ((node.op == "mul" || node.op == "div" || node.op == "pow") && is(1, 1)) return 0;
  if (node.op == "mul" && is(0, 1)) return 1;
  if (node.op == "where" && is(0, 1)) return 1;
  if (node.op == "where" && is(0, 0)) return 2;
  if (node.op == "concat") {
    const auto filled = std::find_if(node.inputs.begin(), node.inputs.end(), [&](const std::string& input) {
      return editor.type(input).count() > 0;
    });
    return filled == node.inputs.end() ? 0 : filled - node.inputs.begin();
  }
  static const Names unary = {"copy", "reshape", "clamp", "transpose", "slice", "resize", "pad"};
  if (std::find(unary.begin(), unary.end(), node.op) == unary.end()) return std::nullopt;
  if (editor.type(node.inputs[0]) != editor.type(node.outputs[0])) return std::nullopt;
  return keeps_every_element(editor, node) ? std::optional<size_t>(0) : std::nullopt;
}

void remove_identity(Editor& editor, const Node& node) {
  const std::optional<size_t> index = surviving_input(editor, node);
  if (!index) return;
  const std::string& input = node.inputs[*index];
  if (editor.type(input) != editor.type(node.outputs[0])) return;
  if (!editor.can_forward(node.outputs[0], input)) {
    return editor.refuse(node, "kept, though it changes nothing: its result is an output under its own name");
  }
  editor.replace(node, input, "removed: it changes nothing");
}

}  // namespace

void remove_identities(Editor& editor) { editor.sweep(remove_identity); }

}  // namespace vkfuse::passes
