// The rules of ops that join, cut or pad an axis.

#include "sizes/moves.hpp"

#include <numeric>

#include "graph/ops/support.hpp"
#include "reference/reference.hpp"

namespace vkfuse::sizes {
namespace {

// Exporters write "to the end" as the largest int64.
constexpr int64_t kBeyondAnyEnd = int64_t{1} << 30;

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

bool trace_move(Tracer& tracer, const Node& node) {
  static const std::map<std::string_view, void (*)(Tracer&, const Node&)> rules{
      {"concat", trace_concat}, {"pad", trace_pad}, {"slice", trace_slice}, {"split", trace_split}};
  const auto rule = rules.find(node.op);
  if (rule != rules.end()) rule->second(tracer, node);
  return rule != rules.end();
}

}  // namespace vkfuse::sizes
