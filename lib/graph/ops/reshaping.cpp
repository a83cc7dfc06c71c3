#include <algorithm>

#include "graph/geometry.hpp"
#include "graph/ops/support.hpp"

// Ops that only move elements, and lower to views.
namespace vkfuse {
namespace {

Names lower_expand(const NodeView& view, Builder& builder) {
  const Shape target = static_ints(view, 1);
  element_count(target);
  return {builder.broadcast(view.name(0), broadcast_shapes(view.shape(0), target))};
}

Names lower_flatten(const NodeView& view, Builder& builder) {
  const Shape& shape = view.shape(0);
  const int64_t given = view.node().int_attr("axis", 1);
  const size_t axis = given == std::ssize(shape) ? shape.size() : normalize_axis(given, shape.size());
  return {
      builder.reshape(view.name(0), {element_count(part(shape, 0, axis)), element_count(part(shape, axis))})};
}

Names lower_squeeze(const NodeView& view, Builder& builder) {
  constexpr int64_t kDropped = -1;
  Shape shape = view.shape(0);
  for (const size_t axis : normalize_axes(static_ints(view, 1), shape.size())) {
    if (shape[axis] != 1) invalid("axis {} must have size 1, but {}", axis, state_input(view, 0));
    shape[axis] = kDropped;
  }
  std::erase(shape, view.node().has_input(1) ? kDropped : 1);
  return {builder.reshape(view.name(0), shape)};
}

Names lower_unsqueeze(const NodeView& view, Builder& builder) {
  Shape shape = view.shape(0);
  const Ints given = static_ints(view, 1);
  const size_t rank = shape.size() + given.size();
  if (rank > kMaxRank) invalid("its result has rank {}; the limit is {}", rank, kMaxRank);
  std::vector<size_t> axes = normalize_axes(given, rank);
  std::sort(axes.begin(), axes.end());
  for (const size_t axis : axes) shape.insert(shape.begin() + static_cast<int64_t>(axis), 1);
  return {builder.reshape(view.name(0), shape)};
}

// Without a list, the parts are equal but for a shorter end.
Ints split_sizes(const NodeView& view, int64_t size) {
  const int64_t parts = std::ssize(view.node().outputs);
  Ints equal;
  for (int64_t left = size; std::ssize(equal) < parts; left -= equal.back()) {
    equal.push_back(std::min(left, ceil_div(size, parts)));
  }
  Ints sizes = static_ints(view, 1, equal);
  for (const int64_t count : {std::ssize(sizes), view.node().int_attr("num_outputs", parts)}) {
    if (count != parts) invalid("it splits into {} parts, but has {} outputs", count, parts);
  }
  int64_t total = 0;
  for (const int64_t one : sizes) total += one < 0 || one > size ? size + 1 : one;
  if (total != size)
    invalid("sizes {} do not add up to {}: {}", to_string(sizes), size, state_input(view, 0));
  return sizes;
}

Names lower_split(const NodeView& view, Builder& builder) {
  const size_t axis = normalize_axis(view.node().int_attr("axis", 0), view.rank(0));
  Names parts;
  int64_t begin = 0;
  for (const int64_t size : split_sizes(view, view.shape(0)[axis])) {
    const bool wanted = view.node().has_output(parts.size());
    parts.push_back(wanted ? builder.slice(view.name(0), axis, begin, begin + size) : "");
    begin += size;
  }
  return parts;
}

// The parts of a split_to_sequence, joined again as by concat_from_sequence.
Names lower_concat_of_split(const NodeView& view, Builder& builder) {
  const Node& node = view.node();
  const size_t axis = normalize_axis(node.int_attr("split_axis", 0), view.rank(0));
  const int64_t along = node.int_attr("axis", 0);
  Names parts;
  int64_t begin = 0;
  for (const int64_t size :
       sequence_sizes(view.shape(0)[axis], node.has_input(1) ? &view.value(1) : nullptr)) {
    std::string one = builder.slice(view.name(0), axis, begin, begin + size);
    begin += size;
    if (!node.has_input(1) && node.int_attr("keepdims", 1) == 0)
      one = builder.add("squeeze", {one, builder.list({static_cast<int64_t>(axis)})});
    parts.push_back(node.int_attr("new_axis", 0) != 0 ? builder.add("unsqueeze", {one, builder.list({along})})
                                                      : one);
  }
  return {builder.add("concat", parts, {{"axis", along}})};
}

// One axis at a time, so that the rank stays within the limit.
Names lower_tile(const NodeView& view, Builder& builder) {
  const Ints repeats = static_ints(view, 1);
  Shape shape = view.shape(0);
  if (repeats.size() != shape.size()) {
    invalid("{}, so it needs {} repeats, but has {}", state_input(view, 0), shape.size(), repeats.size());
  }
  element_count(repeats);
  // An axis of size 1 only needs a broadcast, which comes last.
  Shape target = shape;
  std::string result = view.name(0);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    target[axis] = checked_product(shape[axis], repeats[axis]);
    if (repeats[axis] == 1 || shape[axis] == 1) continue;
    const int64_t outer = element_count(part(shape, 0, axis));
    const int64_t inner = element_count(part(shape, axis));
    result = builder.broadcast(builder.reshape(result, {outer, 1, inner}), {outer, repeats[axis], inner});
    shape[axis] = target[axis];
  }
  return {builder.broadcast(builder.reshape(result, shape), target)};
}

Names lower_depth_to_space(const NodeView& view, Builder& builder) {
  require_rank(view, 0, 4, 4);
  const Shape& x = view.shape(0);
  const int64_t block = positive_attr(view.node(), "blocksize");
  if (x[1] % (block * block) != 0) {
    invalid("blocksize {} needs a multiple of {} channels, but {}", block, block * block,
            state_input(view, 0));
  }
  const int64_t channels = x[1] / (block * block);
  const bool depth_first = choice_of(view.node(), "mode") == "DCR";
  const Shape split = depth_first ? Shape{x[0], block, block, channels, x[2], x[3]}
                                  : Shape{x[0], channels, block, block, x[2], x[3]};
  const Ints order = depth_first ? Ints{0, 3, 4, 1, 5, 2} : Ints{0, 1, 4, 2, 5, 3};
  const std::string moved = builder.transpose(builder.reshape(view.name(0), split), order);
  return {builder.reshape(moved, {x[0], channels, x[2] * block, x[3] * block})};
}

Names lower_space_to_depth(const NodeView& view, Builder& builder) {
  require_rank(view, 0, 4, 4);
  const Shape& x = view.shape(0);
  const int64_t block = positive_attr(view.node(), "blocksize");
  if (x[2] % block != 0 || x[3] % block != 0) {
    invalid("blocksize {} must divide the height and width, but {}", block, state_input(view, 0));
  }
  const std::string split =
      builder.reshape(view.name(0), {x[0], x[1], x[2] / block, block, x[3] / block, block});
  const std::string moved = builder.transpose(split, {0, 3, 5, 1, 2, 4});
  return {builder.reshape(moved, {x[0], x[1] * block * block, x[2] / block, x[3] / block})};
}

}  // namespace

std::vector<Schema> reshaping_ops() {
  using enum OpKind;
  return {
      {.name = "concat_of_split",
       .kind = composite,
       .max_inputs = 2,
       .attrs = {{"axis"}, {"keepdims"}, {"new_axis"}, {"split_axis"}},
       .static_inputs = {1},
       .lower = lower_concat_of_split},
      {.name = "depth_to_space",
       .kind = composite,
       .attrs = {{"blocksize"}, {"mode", AttrType::string, 0, {"DCR", "CRD"}}},
       .lower = lower_depth_to_space},
      {.name = "expand",
       .traits = trait::kRearranges,
       .kind = composite,
       .min_inputs = 2,
       .max_inputs = 2,
       .static_inputs = {1},
       .lower = lower_expand},
      {.name = "flatten",
       .traits = trait::kRearranges,
       .kind = composite,
       .attrs = {{"axis"}},
       .lower = lower_flatten},
      {.name = "space_to_depth", .kind = composite, .attrs = {{"blocksize"}}, .lower = lower_space_to_depth},
      {.name = "split",
       .traits = trait::kSelects,
       .kind = composite,
       .max_inputs = 2,
       .max_outputs = kAnyCount,
       .attrs = {{"axis"}, {"num_outputs"}},
       .static_inputs = {1},
       .lower = lower_split},
      {.name = "squeeze",
       .traits = trait::kRearranges,
       .kind = composite,
       .max_inputs = 2,
       .static_inputs = {1},
       .lower = lower_squeeze},
      {.name = "tile",
       .kind = composite,
       .min_inputs = 2,
       .max_inputs = 2,
       .static_inputs = {1},
       .lower = lower_tile},
      {.name = "unsqueeze",
       .traits = trait::kRearranges,
       .kind = composite,
       .min_inputs = 2,
       .max_inputs = 2,
       .static_inputs = {1},
       .lower = lower_unsqueeze},
  };
}

}  // namespace vkfuse
