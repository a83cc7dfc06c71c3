// The rules of ops that work element by element, rearrange axes or make elements.

#include "base/text.hpp"
#include "graph/builder.hpp"
#include "graph/geometry.hpp"
#include "graph/ops/support.hpp"
#include "sizes/moves.hpp"

namespace vkfuse::sizes {
namespace {

void trace_elementwise(Tracer& tracer, const Node& node) {
  const Ints target = node.op == "copy" ? node.ints_attr("shape") : Ints();
  Sizes dims(target.begin(), target.end());
  for (const std::string& input : data_inputs(node)) dims = tracer.broadcast(dims, tracer.dims(input));
  tracer.emit(node, dims);
}

// Calls visit(place in a tensor of `capacity`) for each element of `live`, in order.
template <typename Visit>
void for_each_place(const Shape& live, const Shape& capacity, const Visit& visit) {
  const Ints strides = strides_of(capacity);
  for (int64_t flat = 0, count = element_count(live); flat < count; ++flat) {
    int64_t place = 0;
    int64_t rest = flat;
    for (size_t axis = live.size(); axis-- > 0; rest /= live[axis])
      place += rest % live[axis] * strides[axis];
    visit(place);
  }
}

// Axes that merge or split keep their places if only the outermost has spare room.
bool has_gaps(const Sizes& group) {
  const auto outermost = std::ranges::find_if(group, [](const Size& size) { return size != 1; });
  return outermost != group.end() &&
         std::any_of(outermost + 1, group.end(), [](const Size& size) { return size.varies(); });
}

// Makes the axes from `axis` on, which are `from`, into `to`.
std::string regrouped(Tracer& tracer, const std::string& value, size_t axis, const Sizes& from,
                      const Sizes& to) {
  const Sizes dims = tracer.dims(value);
  const auto around = [&](Sizes middle) {
    middle.insert(middle.begin(), dims.begin(), dims.begin() + static_cast<ptrdiff_t>(axis));
    middle.insert(middle.end(), dims.begin() + static_cast<ptrdiff_t>(axis + from.size()), dims.end());
    return middle;
  };
  const Shape old_room = tracer.capacities(from);
  const Shape new_room = tracer.capacities(to);
  const int64_t room = element_count(old_room);
  if (room > kLargestTable) tracer.pin(from);
  const auto fill = [=](const Point& point, std::span<int32_t> table) {
    std::vector<int32_t> sources;
    for_each_place(shape_at(from, point), old_room,
                   [&](int64_t place) { sources.push_back(static_cast<int32_t>(place)); });
    auto source = sources.begin();
    for_each_place(shape_at(to, point), new_room, [&](int64_t place) { table[place] = *source++; });
  };
  const std::string moved = picked(tracer, tracer.reshaped(value, around({room})), axis, room,
                                   texts(from) + " to " + texts(to), fill);
  return tracer.reshaped(moved, around(to));
}

void reshape_to(Tracer& tracer, const Node& node, const Sizes& to) {
  const Sizes from = tracer.dims(node.inputs[0]);
  tracer.require_equal(product(from), product(to));
  std::string value = node.inputs[0];
  size_t axis = 0;
  for (size_t i = 0, j = 0; i < from.size() || j < to.size();) {
    // The fewest axes of each that hold as many elements.
    std::pair<size_t, size_t> ends{from.size(), to.size()};
    for (size_t a = from.size(); a > i; --a) {
      for (size_t b = to.size(); b > j; --b) {
        if (product(between(from, i, a)) == product(between(to, j, b))) ends = {a, b};
      }
    }
    const Sizes before = between(from, std::exchange(i, ends.first), ends.first);
    const Sizes after = between(to, std::exchange(j, ends.second), ends.second);
    tracer.require_equal(product(before), product(after));
    const bool moves = has_gaps(before) || has_gaps(after);
    if (moves) value = regrouped(tracer, value, axis, before, after);
    axis += (moves ? after : before).size();
  }
  tracer.finish(node, tracer.reshaped(value, to));
}

void trace_reshape(Tracer& tracer, const Node& node) {
  const Sizes from = tracer.dims(node.inputs[0]);
  Sizes to = tracer.listed(node, 1);
  std::optional<size_t> open;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    const bool copies = node.int_attr("allowzero", 0) == 0 && axis < from.size();
    if (copies && (to[axis] == from[axis] || tracer.is_zero(to[axis]))) {
      to[axis] = from[axis];
    } else if (to[axis] == -1 && !open) {
      to[*(open = axis)] = 1;
    } else {
      tracer.require_at_least(to[axis], node.int_attr("allowzero", 0) == 0 ? 1 : 0);
    }
  }
  if (open) {
    tracer.require_at_least(product(to), 1);
    to[*open] = product(from) / product(to);
  }
  reshape_to(tracer, node, to);
}

void trace_flatten(Tracer& tracer, const Node& node) {
  const Sizes from = tracer.dims(node.inputs[0]);
  const int64_t given = node.int_attr("axis", 1);
  const size_t axis = given == std::ssize(from) ? from.size() : normalize_axis(given, from.size());
  reshape_to(tracer, node, {product(between(from, 0, axis)), product(between(from, axis, from.size()))});
}

std::set<size_t> axes_in(Tracer& tracer, const Node& node, size_t input, size_t rank) {
  std::set<size_t> axes;
  for (const Size& axis : tracer.listed(node, input)) axes.insert(normalize_axis(tracer.fixed(axis), rank));
  return axes;
}

void trace_squeeze(Tracer& tracer, const Node& node) {
  const Sizes from = tracer.dims(node.inputs[0]);
  const std::set<size_t> axes = axes_in(tracer, node, 1, from.size());
  Sizes to;
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (node.has_input(1) ? axes.contains(axis) : tracer.is_zero(from[axis] - 1)) {
      tracer.require_equal(from[axis], 1);
    } else {
      to.push_back(from[axis]);
    }
  }
  tracer.emit(node, to);
}

void trace_unsqueeze(Tracer& tracer, const Node& node) {
  Sizes dims = tracer.dims(node.inputs[0]);
  for (const size_t axis : axes_in(tracer, node, 1, dims.size() + tracer.listed(node, 1).size()))
    dims.insert(dims.begin() + static_cast<ptrdiff_t>(axis), 1);
  tracer.emit(node, dims);
}

void trace_transpose(Tracer& tracer, const Node& node) {
  Sizes dims;
  for (const size_t axis : permutation_of(tracer.view(node)))
    dims.push_back(tracer.dims(node.inputs[0])[axis]);
  tracer.emit(node, dims);
}

void trace_expand(Tracer& tracer, const Node& node) {
  tracer.emit(node, tracer.broadcast(tracer.dims(node.inputs[0]), tracer.listed(node, 1)));
}

void trace_constant_of_shape(Tracer& tracer, const Node& node) { tracer.emit(node, tracer.listed(node, 0)); }

void trace_tile(Tracer& tracer, const Node& node) {
  Sizes dims = tracer.dims(node.inputs[0]);
  const Sizes repeats = tracer.listed(node, 1);
  if (repeats.size() != dims.size()) return tracer.emit_fixed(node);
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (repeats[axis] != 1) dims[axis] = repeats[axis] * tracer.fixed(dims[axis]);
  }
  tracer.emit(node, dims);
}

// Its results depend on their own positions, and not on the sizes.
void trace_in_place(Tracer& tracer, const Node& node) {
  tracer.view(node);
  tracer.emit(node, Sizes(tracer.dims(node.inputs[0])));
}

void trace_range(Tracer& tracer, const Node& node) {
  const DType dtype = tracer.dtype(node.inputs[0]);
  if (!std::ranges::all_of(node.inputs, [&](const std::string& input) {
        return tracer.elements(input).value_or(Sizes()).size() == 1;
      }))
    return tracer.emit_fixed(node);
  const Size start = tracer.listed(node, 0)[0];
  const int64_t step = tracer.fixed(tracer.listed(node, 2)[0]);
  const Size span = (tracer.listed(node, 1)[0] - start) * (step > 0 ? 1 : -1);
  const Size count = (tracer.max(span, 0) + std::abs(step) - 1) / std::abs(step);
  if (!start.varies()) return tracer.emit(node, {count});
  tracer.finish(node, tracer.table("range " + texts({start, step, count}), dtype, {count},
                                   [=](const Point& point, Tensor& table) {
                                     for (int64_t i = 0, first = start.at(point), end = count.at(point);
                                          i < end; ++i)
                                       table.set_int(i, first + i * step);
                                   }));
}

}  // namespace

bool trace_view(Tracer& tracer, const Node& node) {
  static const std::map<std::string_view, void (*)(Tracer&, const Node&)> rules{
      {"cast_like", trace_in_place},
      {"clip", trace_elementwise},
      {"constant_of_shape", trace_constant_of_shape},
      {"dropout", trace_in_place},
      {"expand", trace_expand},
      {"flatten", trace_flatten},
      {"hardtanh", trace_in_place},
      {"identity", trace_in_place},
      {"mean", trace_elementwise},
      {"range", trace_range},
      {"relu", trace_in_place},
      {"reshape", trace_reshape},
      {"shrink", trace_in_place},
      {"squeeze", trace_squeeze},
      {"sum", trace_elementwise},
      {"thresholded_relu", trace_in_place},
      {"tile", trace_tile},
      {"transpose", trace_transpose},
      {"trilu", trace_in_place},
      {"unsqueeze", trace_unsqueeze}};
  const auto rule = rules.find(node.op);
  if (rule == rules.end() && schema_of(node.op).kind != OpKind::elementwise) return false;
  (rule == rules.end() ? trace_elementwise : rule->second)(tracer, node);
  return true;
}

}  // namespace vkfuse::sizes
