// The rules of gathers and scatters.

#include <numeric>

#include "base/text.hpp"
#include "sizes/tracer.hpp"

namespace vkfuse::sizes {
namespace {

// An index from the end counts from the live one. One out of range goes past the capacity, where the check of
// indices finds it. `sizes` are those of the axes that it picks from, in turn along its last axis.
std::string live_indices(Tracer& tracer, const std::string& indices, const Sizes& sizes) {
  const Sizes dims = tracer.dims(indices);
  if (std::optional<Sizes> known = tracer.elements(indices)) {
    for (size_t i = 0; i < known->size(); ++i) {
      Size& index = (*known)[i];
      const Size& size = sizes[i % sizes.size()];
      if (!tracer.at_least(index, 0)) index = index + size;
      tracer.require_at_least(index, 0);
      tracer.require_at_least(size - 1, index);
    }
    return tracer.reshaped(tracer.list(*known), dims);
  }
  const auto along_last = [&](const Sizes& numbers) {
    return numbers.size() == 1 ? tracer.reshaped(tracer.list(numbers), {}) : tracer.list(numbers);
  };
  const auto is_negative = [&](const std::string& value) {
    return tracer.add("less", {value, tracer.scalar(DType::int64, 0)}, dims);
  };
  const Shape room = tracer.capacities(sizes);
  const std::string length = along_last(sizes);
  const std::string given = tracer.add("copy", {indices}, dims, {{"dtype", "int64"}});
  const std::string index =
      tracer.add("where", {is_negative(given), tracer.add("add", {given, length}, dims), given}, dims);
  const std::string outside =
      tracer.add("or", {is_negative(index), tracer.add("greater_or_equal", {index, length}, dims)}, dims);
  return tracer.add("where", {outside, along_last({room.begin(), room.end()}), index}, dims);
}

// They are in range.
std::string with_spare_zeros(Tracer& tracer, const std::string& indices) {
  std::vector<size_t> all(tracer.dims(indices).size());
  std::iota(all.begin(), all.end(), 0);
  return tracer.masked(indices, all, 0);
}

// What a node's indices name: places along the axes from `axis` on, which have `sizes`. Together those are a
// tensor of `dims`.
struct Selection {
  size_t axis;
  Sizes sizes;
  Sizes dims;
};

std::optional<Selection> selection_of(Tracer& tracer, const Node& node) {
  const Sizes from = tracer.dims(node.inputs[0]);
  Sizes picks = tracer.dims(node.inputs[1]);
  if (node.op.ends_with("_nd")) {
    const int64_t depth = picks.empty() ? 0 : tracer.fixed(picks.back());
    if (node.int_attr("batch_dims", 0) != 0 || depth < 1 || depth > std::ssize(from)) return std::nullopt;
    picks.pop_back();
    picks.insert(picks.end(), from.begin() + depth, from.end());
    return Selection{0, {from.begin(), from.begin() + depth}, picks};
  }
  const size_t axis = normalize_axis(node.int_attr("axis", 0), from.size());
  if (node.op == "gather") {
    picks.insert(picks.begin(), from.begin(), from.begin() + static_cast<ptrdiff_t>(axis));
    picks.insert(picks.end(), from.begin() + static_cast<ptrdiff_t>(axis) + 1, from.end());
  } else if (picks.size() != from.size()) {
    return std::nullopt;
  }
  for (size_t other = 0; node.op != "gather" && other < from.size(); ++other) {
    if (other != axis) tracer.require_at_least(from[other], picks[other]);
  }
  return Selection{axis, {from[axis]}, picks};
}

// Spare updates go to a place that is put before the first, and then cut off.
void emit_scatter(Tracer& tracer, const Node& node, const Selection& selection) {
  const Sizes dims = tracer.dims(node.inputs[0]);
  const std::string axis = tracer.list({static_cast<int64_t>(selection.axis)});
  Sizes longer = dims;
  longer[selection.axis] = dims[selection.axis] + 1;
  Sizes shift(selection.sizes.size(), 0);
  shift[0] = 1;
  const Names inputs{
      tracer.add("pad", {node.inputs[0], tracer.list({1, 0}), "", axis}, longer),
      with_spare_zeros(tracer, tracer.apply("add", {live_indices(tracer, node.inputs[1], selection.sizes),
                                                    tracer.list(shift)})),
      node.inputs[2]};
  const std::string written = tracer.add(node.op, inputs, longer, node.attrs);
  tracer.finish(node,
                tracer.add("slice", {written, tracer.list({1}), tracer.list({kMaxElements}), axis}, dims));
}

}  // namespace

bool trace_gather(Tracer& tracer, const Node& node) {
  if (!is_among(node.op, {"gather", "gather_elements", "gather_nd"})) return false;
  const std::optional<Selection> selection = selection_of(tracer, node);
  if (!selection) return false;
  Node padded = node;
  if (any_varies(selection->sizes)) padded.inputs[1] = live_indices(tracer, node.inputs[1], selection->sizes);
  padded.inputs[1] = with_spare_zeros(tracer, padded.inputs[1]);
  tracer.emit(padded, selection->dims);
  return true;
}

bool trace_scatter(Tracer& tracer, const Node& node) {
  if (!is_among(node.op, {"scatter_elements", "scatter_nd"})) return false;
  const std::optional<Selection> selection = selection_of(tracer, node);
  const Sizes updates = tracer.dims(node.inputs[2]);
  if (!selection || updates.size() != selection->dims.size()) return false;
  for (size_t axis = 0; axis < updates.size(); ++axis)
    tracer.require_equal(updates[axis], selection->dims[axis]);
  emit_scatter(tracer, node, *selection);
  return true;
}

}  // namespace vkfuse::sizes
