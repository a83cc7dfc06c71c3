// The rules of ops that work element by element, move elements or make them.

#include <numeric>

#include "base/text.hpp"
#include "graph/builder.hpp"
#include "graph/geometry.hpp"
#include "graph/ops/support.hpp"
#include "reference/reference.hpp"
#include "sizes/tracer.hpp"

namespace vkfuse::sizes {
namespace {

// The host fills a table for each new shape.
constexpr int64_t kLargestTable = 1 << 20;
// Exporters write "to the end" as the largest int64.
constexpr int64_t kBeyondAnyEnd = int64_t{1} << 30;

Sizes between(const Sizes& sizes, size_t begin, size_t end) {
  return {sizes.begin() + static_cast<ptrdiff_t>(begin), sizes.begin() + static_cast<ptrdiff_t>(end)};
}

Sizes with_axis(Sizes sizes, size_t axis, const Size& size) {
  sizes[axis] = size;
  return sizes;
}

std::string texts(const Sizes& sizes) {
  std::string all;
  for (const Size& size : sizes) all += size.text() + ',';
  return all;
}

// Keeps `count` of the places that `fill` lists.
std::string picked(Tracer& tracer, const std::string& value, size_t axis, const Size& count,
                   const std::string& key,
                   const std::function<void(const Point&, std::span<int32_t>)>& fill) {
  if (tracer.capacity(count) > kLargestTable) tracer.pin({count});
  const std::string places = tracer.table(
      key, DType::int32, {count},
      [fill](const Point& point, Tensor& table) { fill(point, table.writable_values<int32_t>()); });
  return tracer.add("gather", {value, places}, with_axis(tracer.dims(value), axis, count),
                    {{"axis", static_cast<int64_t>(axis)}});
}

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

// Each part but the last leaves a gap, which a gather closes.
void trace_concat(Tracer& tracer, const Node& node) {
  Sizes dims = tracer.dims(node.inputs[0]);
  const size_t axis = normalize_axis(node.int_attr("axis", 0), dims.size());
  Sizes lengths;
  for (const std::string& input : node.inputs) {
    const Sizes part = tracer.dims(input);
    if (part.size() != dims.size()) return tracer.emit_fixed(node);
    for (size_t other = 0; other < dims.size(); ++other)
      tracer.require_equal(part[other], other == axis ? part[other] : dims[other]);
    lengths.push_back(part[axis]);
  }
  const Size total = std::accumulate(lengths.begin(), lengths.end(), Size());
  if (lengths.size() == 2) tracer.note_append(node.outputs[0], node.inputs[0], node.inputs[1], axis);
  if (!any_varies(between(lengths, 0, lengths.size() - 1)))
    return tracer.emit(node, with_axis(dims, axis, total));
  const Shape rooms = tracer.capacities(lengths);
  const std::string spaced =
      tracer.add("concat", node.inputs, with_axis(dims, axis, tracer.capacity(total)), node.attrs);
  tracer.finish(node, picked(tracer, spaced, axis, total, "concat " + texts(lengths),
                             [=](const Point& point, std::span<int32_t> table) {
                               int32_t* next = table.data();
                               int64_t first = 0;
                               for (size_t part = 0; part < lengths.size(); first += rooms[part++]) {
                                 int32_t* const begin = std::exchange(next, next + lengths[part].at(point));
                                 std::iota(begin, next, static_cast<int32_t>(first));
                               }
                             }));
}

// Counts a negative bound from the end, and holds it between `least` and `most`.
Size bound_of(Tracer& tracer, Size bound, const Size& size, const Size& least, const Size& most) {
  if (!bound.varies() && std::abs(static_cast<double>(bound.at({}))) >= kBeyondAnyEnd)
    return bound.at({}) > 0 ? most : least;
  if (!tracer.at_least(bound, 0)) bound = bound + size;
  return tracer.min(tracer.max(bound, least), most);
}

std::string sliced(Tracer& tracer, const std::string& value, size_t axis, const Size& first, const Size& last,
                   int64_t step) {
  const Size size = tracer.dims(value)[axis];
  const bool forward = step > 0;
  if (!forward) tracer.require_at_least(size, 1);
  const Size start = bound_of(tracer, first, size, 0, forward ? size : size - 1);
  const Size end = bound_of(tracer, last, size, forward ? 0 : -1, forward ? size : size - 1);
  const int64_t stride = std::abs(std::clamp(step, -kBeyondAnyEnd, kBeyondAnyEnd));
  const Size count = (tracer.max(forward ? end - start : start - end, 0) + stride - 1) / stride;
  if (!start.varies()) {
    const Names inputs{value, tracer.list({start}), tracer.list({end == -1 ? -kMaxElements : end}),
                       tracer.list({static_cast<int64_t>(axis)}), tracer.list({step})};
    return tracer.add("slice", inputs, with_axis(tracer.dims(value), axis, count));
  }
  return picked(tracer, value, axis, count, "slice " + texts({start, step, count}),
                [=](const Point& point, std::span<int32_t> table) {
                  for (int64_t i = 0, from = start.at(point), live = count.at(point); i < live; ++i)
                    table[i] = static_cast<int32_t>(from + i * step);
                });
}

void trace_slice(Tracer& tracer, const Node& node) {
  const Sizes starts = tracer.listed(node, 1);
  const Sizes ends = tracer.listed(node, 2);
  const Sizes axes = tracer.listed(node, 3, count_up(0, starts.size()));
  const Sizes steps = tracer.listed(node, 4, Ints(starts.size(), 1));
  const Node checked = tracer.at_capacity(node);
  slice_of(tracer.view(checked));
  std::string value = node.inputs[0];
  for (size_t i = 0; i < starts.size(); ++i)
    value = sliced(tracer, value, normalize_axis(tracer.fixed(axes[i]), tracer.dims(value).size()), starts[i],
                   ends[i], tracer.fixed(steps[i]));
  tracer.finish(node, value);
}

void trace_split(Tracer& tracer, const Node& node) {
  const Sizes dims = tracer.dims(node.inputs[0]);
  const size_t axis = normalize_axis(node.int_attr("axis", 0), dims.size());
  tracer.pin({dims[axis]});
  const std::vector<TensorType> types = output_types(tracer.view(node));
  int64_t begin = 0;
  for (size_t i = 0; i < types.size(); ++i) {
    if (!node.has_output(i)) return tracer.emit_fixed(node);
    const int64_t first = std::exchange(begin, begin + types[i].shape[axis]);
    tracer.finish(node, sliced(tracer, node.inputs[0], axis, first, begin, 1), i);
  }
}

// By a gather, whose places are what the node makes of a row of numbers. A constant is put in front.
std::string padded_along(Tracer& tracer, const Node& node, std::string value, size_t axis, const Size& before,
                         const Size& after) {
  const Sizes dims = tracer.dims(value);
  const std::string mode = node.string_attr("mode", "constant");
  const int64_t first = mode == "constant" ? 1 : 0;
  if (first == 1) {
    const Names inputs{value, tracer.list({1, 0}), node.has_input(2) ? node.inputs[2] : "",
                       tracer.list({static_cast<int64_t>(axis)})};
    value = tracer.add("pad", inputs, with_axis(dims, axis, dims[axis] + 1));
  }
  const auto fill = [=, size = dims[axis]](const Point& point, std::span<int32_t> table) {
    const Tensor row = Tensor::list(count_up(first, first + size.at(point)));
    const Tensor pads = Tensor::list({before.at(point), after.at(point)});
    const Node pad{"pad", {"row", "pads"}, {"places"}, {{"mode", mode}}};
    std::ranges::copy(evaluate_node(pad, {&row, &pads})[0].to_ints(), table.begin());
  };
  return picked(tracer, value, axis, dims[axis] + before + after,
                fmt::format("pad {} {}", mode, texts({dims[axis], before, after})), fill);
}

void trace_pad(Tracer& tracer, const Node& node) {
  Sizes pads = tracer.listed(node, 1);
  const Node checked = tracer.at_capacity(node);
  output_types(tracer.view(checked));
  const bool is_constant = padding_of(tracer.view(checked)).mode == PadMode::constant;
  Sizes dims = tracer.dims(node.inputs[0]);
  const Sizes axes = tracer.listed(node, 3, count_up(0, dims.size()));
  const Tensor* fill = node.has_input(2) ? tracer.constant(node.inputs[2]) : nullptr;
  const double number = fill && fill->count() == 1 ? fill->get_double(0) : 0;
  const bool has_number =
      !node.has_input(2) || (fill && (is_float(fill->dtype()) || std::abs(number) < 0x1p53));
  Node rest = node;
  std::vector<size_t> extended;
  for (size_t i = 0; i < axes.size(); ++i) {
    const size_t axis = normalize_axis(tracer.fixed(axes[i]), dims.size());
    Size& before = pads[i];
    Size& after = pads[axes.size() + i];
    if ((before == 0 && after == 0) || !any_varies({dims[axis], before, after})) {
      dims[axis] = dims[axis] + before + after;
      continue;
    }
    tracer.require_at_least(dims[axis] + tracer.min(before, 0) + tracer.min(after, 0), is_constant ? 0 : 1);
    dims[axis] = dims[axis] + before + after;
    if (!is_constant || !has_number || before.varies()) {
      rest.inputs[0] = padded_along(tracer, node, rest.inputs[0], axis, before, after);
      before = after = 0;
    }
    if (after != 0) extended.push_back(axis);
  }
  rest.inputs[0] = tracer.masked(rest.inputs[0], extended, number);
  rest.inputs[1] = tracer.list(pads);
  tracer.emit(rest, dims);
}

}  // namespace

bool trace_view(Tracer& tracer, const Node& node) {
  static const std::map<std::string_view, void (*)(Tracer&, const Node&)> rules{
      {"cast_like", trace_in_place},
      {"clip", trace_elementwise},
      {"concat", trace_concat},
      {"constant_of_shape", trace_constant_of_shape},
      {"dropout", trace_in_place},
      {"expand", trace_expand},
      {"flatten", trace_flatten},
      {"hardtanh", trace_in_place},
      {"identity", trace_in_place},
      {"mean", trace_elementwise},
      {"pad", trace_pad},
      {"range", trace_range},
      {"relu", trace_in_place},
      {"reshape", trace_reshape},
      {"shrink", trace_in_place},
      {"slice", trace_slice},
      {"split", trace_split},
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
