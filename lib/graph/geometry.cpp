#include "graph/geometry.hpp"

#include <algorithm>

#include "graph/ops/support.hpp"

namespace vkfuse {
namespace {

SliceAxis slice_axis(int64_t size, int64_t start, int64_t end, int64_t step) {
  if (step == 0) invalid("a step is 0");
  if (size == 0) return {};
  if (start < 0) start += size;
  if (end < 0) end += size;
  const bool forward = step > 0;
  start = std::clamp<int64_t>(start, 0, forward ? size : size - 1);
  end = forward ? std::clamp<int64_t>(end, 0, size) : std::clamp<int64_t>(end, -1, size - 1);
  step = std::clamp(step, -size, size);
  const int64_t count = forward ? ceil_div(end - start, step) : ceil_div(start - end, -step);
  if (count <= 0) return {};
  return {start, count == 1 ? 1 : step, count};
}

PadMode pad_mode(const Node& node) {
  const std::string mode = choice_of(node, "mode");
  if (mode == "reflect") return PadMode::reflect;
  if (mode == "edge") return PadMode::edge;
  return mode == "wrap" ? PadMode::wrap : PadMode::constant;
}

void check_padding(const NodeView& view, const Padding& padding, size_t axis) {
  const int64_t begin = padding.begin[axis];
  const int64_t end = padding.end[axis];
  if (std::max(begin, end) > kMaxElements || std::min(begin, end) < -kMaxElements) {
    invalid("pads {} and {} of axis {} are too large", begin, end, axis);
  }
  const int64_t kept = view.shape(0)[axis] + std::min<int64_t>(begin, 0) + std::min<int64_t>(end, 0);
  if (kept < 0)
    invalid("pads {} and {} crop more than axis {} has: {}", begin, end, axis, state_input(view, 0));
  if (kept == 0 && padding.mode != PadMode::constant && std::max(begin, end) > 0) {
    invalid("axis {} is left empty, so only a constant can pad it: {}", axis, state_input(view, 0));
  }
}

Ints given_axes(const NodeView& view) {
  const Node& node = view.node();
  const size_t rank = view.rank(0);
  if (has_trait(node, trait::kReduces)) {
    Ints axes = static_ints(view, 1);
    return axes.empty() && node.int_attr("noop_with_empty_axes", 0) == 0 ? count_up(0, rank) : axes;
  }
  if (has_trait(node, trait::kScans)) return {static_int(view, 1)};
  const int64_t axis = node.int_attr("axis", has_trait(node, trait::kFindsIndex) ? 0 : -1);
  if (has_trait(node, trait::kNormalizesTail)) {
    return count_up(normalize_axis(axis, rank), rank);
  }
  return {axis};
}

}  // namespace

std::vector<SliceAxis> slice_of(const NodeView& view) {
  const Shape& shape = view.shape(0);
  const Ints starts = static_ints(view, 1);
  const Ints ends = static_ints(view, 2);
  const std::vector<size_t> axes =
      normalize_axes(static_ints(view, 3, count_up(0, starts.size())), shape.size());
  const Ints steps = static_ints(view, 4, Ints(starts.size(), 1));
  if (ends.size() != starts.size() || axes.size() != starts.size() || steps.size() != starts.size()) {
    invalid("starts, ends, axes and steps must have one length, but have {}, {}, {} and {}", starts.size(),
            ends.size(), axes.size(), steps.size());
  }
  std::vector<SliceAxis> slices;
  for (const int64_t size : shape) slices.push_back({0, 1, size});
  for (size_t i = 0; i < axes.size(); ++i)
    slices[axes[i]] = slice_axis(shape[axes[i]], starts[i], ends[i], steps[i]);
  return slices;
}

std::vector<size_t> permutation_of(const NodeView& view) {
  Ints reversed = count_up(0, view.rank(0));
  std::reverse(reversed.begin(), reversed.end());
  const Ints order = view.node().ints_attr("perm", reversed);
  if (order.size() != view.rank(0)) {
    invalid("perm {} must name every axis once, but {}", to_string(order), state_input(view, 0));
  }
  return normalize_axes(order, view.rank(0));
}

Padding padding_of(const NodeView& view) {
  const size_t rank = view.rank(0);
  const Ints pads = static_ints(view, 1);
  const std::vector<size_t> axes = normalize_axes(static_ints(view, 3, count_up(0, rank)), rank);
  if (pads.size() != 2 * axes.size()) {
    invalid("{} axes need {} pads, but {}", axes.size(), 2 * axes.size(), state_input(view, 1));
  }
  Padding padding{Ints(rank), Ints(rank), pad_mode(view.node())};
  for (size_t i = 0; i < axes.size(); ++i) {
    padding.begin[axes[i]] = pads[i];
    padding.end[axes[i]] = pads[axes.size() + i];
    check_padding(view, padding, axes[i]);
  }
  return padding;
}

Ints sequence_sizes(int64_t length, const Tensor* split) {
  Ints sizes = split ? split->to_ints() : Ints{1};
  if (!split || split->shape().empty()) {
    const int64_t each = sizes[0];
    if (each < 1) invalid("it splits into parts of {} elements", each);
    sizes.assign(length / each, each);
    if (length % each > 0) sizes.push_back(length % each);
  }
  int64_t total = 0;
  for (const int64_t size : sizes) total += size < 0 || size > length ? length + 1 : size;
  if (total != length) invalid("sizes {} do not add up to {}", to_string(sizes), length);
  return sizes;
}

std::pair<std::string_view, double> scan_step(const Node& scan) {
  if (scan.op == "cum_sum") return {"add", 0};
  if (scan.op == "cum_prod") return {"mul", 1};
  return {"log_add_exp", -HUGE_VAL};
}

std::vector<size_t> reduced_axes(const NodeView& view) {
  std::vector<size_t> axes = normalize_axes(given_axes(view), view.rank(0));
  std::sort(axes.begin(), axes.end());
  return axes;
}

}  // namespace vkfuse
