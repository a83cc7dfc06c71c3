// A pool with a large window becomes one along its width and one along its height.

#include "base/text.hpp"
#include "graph/geometry.hpp"
#include "passes/passes.hpp"

namespace vkfuse::passes {
namespace {

// With fewer, the second dispatch costs more than it saves.
constexpr int64_t kLeastPoolTaps = 64;

void split_pool(Editor& editor, const Node& node) {
  if ((node.op != "max_pool" && node.op != "average_pool") || editor.shape(node.inputs[0]).size() != 4)
    return;
  const Window window = window_of(editor.view(node));
  if (element_count(window.kernel) < kLeastPoolTaps || std::ranges::min(window.kernel) < 3) return;
  const bool pads_itself = !is_among(node.string_attr("auto_pad", "NOTSET"), {"NOTSET", ""});
  if (pads_itself && node.int_attr("ceil_mode", 0) != 0) return;
  std::string value = node.inputs[0];
  for (const size_t axis : {1, 0}) {
    const auto only = [&](const Ints& both, int64_t other) {
      return axis == 0 ? Ints{both[0], other} : Ints{other, both[1]};
    };
    Attrs attrs = node.attrs;
    attrs.erase("auto_pad");
    attrs["kernel_shape"] = only(window.kernel, 1);
    attrs["strides"] = only(window.stride, 1);
    attrs["dilations"] = only(window.dilation, 1);
    attrs["pads"] = joined(only(window.pad_begin, 0), only(window.pad_end, 0));
    value = editor.build().add(node.op, {value}, attrs);
  }
  editor.replace(node, value, "became two of one axis each");
}

}  // namespace

void split_pools(Editor& editor) { editor.sweep(split_pool); }

}  // namespace vkfuse::passes
