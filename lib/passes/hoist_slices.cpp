// Computes only the rows that a slice keeps. A transformer that classifies by its first token needs no other
// token from its last layers.

#include <algorithm>

#include "base/error.hpp"
#include "graph/geometry.hpp"
#include "passes/passes.hpp"

namespace vkfuse::passes {
namespace {

constexpr size_t kLargestRegion = 64;
constexpr size_t kWhole = static_cast<size_t>(-1);

// A node of whose result only a range along one axis is needed.
struct Member {
  const Node* node;
  size_t axis;
  std::vector<size_t> input_axes;  // along which each input is cut likewise, or kWhole
};

// An axis that a reshape neither splits nor joins.
std::optional<size_t> same_axis(const Shape& from, const Shape& to, size_t axis) {
  const int64_t stride = strides_of(to)[axis];
  const Ints strides = strides_of(from);
  for (size_t i = 0; i < from.size(); ++i) {
    if (from[i] == to[axis] && strides[i] == stride) return i;
  }
  return std::nullopt;
}

// Nothing, if the node mixes the elements along that axis.
std::optional<Member> as_member(const Editor& editor, const Node& node, size_t axis) {
  const Shape& shape = editor.shape(node.outputs[0]);
  if (node.op == "transpose") return Member{&node, axis, {permutation_of(editor.view(node))[axis]}};
  if (node.op == "reshape") {
    const std::optional<size_t> from = same_axis(editor.shape(node.inputs[0]), shape, axis);
    return from ? std::optional(Member{&node, axis, {*from, kWhole}}) : std::nullopt;
  }
  const bool is_norm = node.op == "layer_normalization" || node.op == "rms_normalization";
  const bool is_product = node.op == "mat_mul" || node.op == "attention";
  const bool independent = is_norm      ? axis < reduced_axes(editor.view(node))[0]
                           : is_product ? axis + 1 < shape.size()
                                        : schema_of(node.op).kind == OpKind::elementwise;
  if (!independent || node.has_attr("shape")) return std::nullopt;
  Member member{&node, axis};
  const size_t from_end = shape.size() - axis;
  for (const std::string& input : node.inputs) {
    const Shape given = input.empty() ? Shape{} : editor.shape(input);
    const bool varies = given.size() >= from_end && given[given.size() - from_end] > 1;
    member.input_axes.push_back(varies ? given.size() - from_end : kWhole);
  }
  // Each row meets all of the second factor, or all the keys and values.
  if (is_product && from_end == 2) std::fill_n(&member.input_axes[1], node.op == "mat_mul" ? 1 : 2, kWhole);
  return member;
}

// Readers come first. A node joins once every use of its result is by a member that cuts it the same way.
std::vector<Member> region_behind(const Editor& editor, const Node& slice, size_t axis) {
  std::vector<Member> region{{&slice, axis, {axis}}};
  std::map<std::pair<std::string, size_t>, size_t> cuts;
  for (size_t next = 0; next < region.size() && next < kLargestRegion; ++next) {
    const Member reader = region[next];
    for (size_t i = 0; i < reader.input_axes.size(); ++i) {
      const std::string& value = reader.node->inputs[i];
      const Node* producer = editor.producer(value);
      if (reader.input_axes[i] == kWhole || !producer || editor.is_graph_output(value)) continue;
      if (++cuts[{value, reader.input_axes[i]}] < editor.use_count(value)) continue;
      if (auto member = as_member(editor, *producer, reader.input_axes[i])) region.push_back(*member);
    }
  }
  return region;
}

void hoist_slice(Editor& editor, const Node& node) {
  if (node.op != "slice" || editor.type(node.outputs[0]).count() == 0) return;
  const Shape from = editor.shape(node.inputs[0]);
  const Shape to = editor.shape(node.outputs[0]);
  const std::vector<SliceAxis> ranges = slice_of(editor.view(node));
  const auto axis =
      static_cast<size_t>(std::mismatch(from.begin(), from.end(), to.begin()).first - from.begin());
  if (axis == from.size() || 2 * to[axis] > from[axis]) return;
  for (size_t i = 0; i < ranges.size(); ++i) {
    if ((i != axis && to[i] != from[i]) || (ranges[i].step != 1 && to[i] > 1)) return;
  }

  const std::vector<Member> region = region_behind(editor, node, axis);
  std::unordered_map<std::string, std::string> cut;
  for (auto member = region.rbegin(); member + 1 != region.rend(); ++member) {
    const Node& old = *member->node;
    // Work that follows no anchor of the region stays whole, in the epilogue of whatever it does follow.
    const auto is_cut = [&](const std::string& value) { return cut.contains(value); };
    if (schema_of(old.op).kind != OpKind::anchor &&
        std::none_of(old.inputs.begin(), old.inputs.end(), is_cut))
      continue;
    Builder& build = editor.build(old);
    Names inputs = old.inputs;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (member->input_axes[i] == kWhole) continue;
      const int64_t first = ranges[axis].start;
      inputs[i] = is_cut(inputs[i]) ? cut[inputs[i]]
                                    : build.slice(inputs[i], member->input_axes[i], first, first + to[axis]);
    }
    Shape shape = editor.shape(old.outputs[0]);
    shape[member->axis] = to[axis];
    cut[old.outputs[0]] =
        old.op == "reshape" ? build.reshape(inputs[0], shape) : build.add(old.op, inputs, old.attrs);
  }
  if (cut.empty()) return;
  editor.replace(node, cut.at(node.inputs[0]), fmt::format("moved in front of {} nodes", cut.size()));
}

}  // namespace

void hoist_slices(Editor& editor) { editor.sweep(hoist_slice); }

}  // namespace vkfuse::passes
