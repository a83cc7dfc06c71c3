// The rules of gathers.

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

// Its spare indices are zeros, which are in range.
void emit_gather(Tracer& tracer, Node node, const Sizes& picked_from, const Sizes& dims) {
  if (any_varies(picked_from)) node.inputs[1] = live_indices(tracer, node.inputs[1], picked_from);
  std::vector<size_t> all(tracer.dims(node.inputs[1]).size());
  std::iota(all.begin(), all.end(), 0);
  node.inputs[1] = tracer.masked(node.inputs[1], all, 0);
  tracer.emit(node, dims);
}

}  // namespace

bool trace_gather(Tracer& tracer, const Node& node) {
  if (!is_among(node.op, {"gather", "gather_elements", "gather_nd"})) return false;
  const Sizes from = tracer.dims(node.inputs[0]);
  Sizes picks = tracer.dims(node.inputs[1]);
  if (node.op == "gather_nd") {
    const int64_t depth = picks.empty() ? 0 : tracer.fixed(picks.back());
    if (node.int_attr("batch_dims", 0) != 0 || depth < 1 || depth > std::ssize(from)) return false;
    picks.pop_back();
    picks.insert(picks.end(), from.begin() + depth, from.end());
    emit_gather(tracer, node, {from.begin(), from.begin() + depth}, picks);
    return true;
  }
  const size_t axis = normalize_axis(node.int_attr("axis", 0), from.size());
  if (node.op == "gather") {
    picks.insert(picks.begin(), from.begin(), from.begin() + static_cast<ptrdiff_t>(axis));
    picks.insert(picks.end(), from.begin() + static_cast<ptrdiff_t>(axis) + 1, from.end());
  } else if (picks.size() != from.size()) {
    return false;
  }
  for (size_t other = 0; node.op == "gather_elements" && other < from.size(); ++other) {
    if (other != axis) tracer.require_at_least(from[other], picks[other]);
  }
  emit_gather(tracer, node, {from[axis]}, picks);
  return true;
}

}  // namespace vkfuse::sizes
