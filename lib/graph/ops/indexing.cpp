#include "graph/ops/support.hpp"

// Ops that take positions as data.
namespace vkfuse {
namespace {

// No index is in range along an empty axis.
void require_targets(const NodeView& view, const Shape& result) {
  if (view.type(0).count() == 0 && element_count(result) > 0) {
    invalid("{}, so it has no element to index", state_input(view, 0));
  }
}

Types gathered(const NodeView& view, const Shape& shape) {
  require_targets(view, shape);
  return {{view.dtype(0), shape}};
}

size_t indexed_axis(const NodeView& view) {
  require_type(view, 1, Accepts::indices);
  return normalize_axis(view.node().int_attr("axis", 0), view.rank(0));
}

Types infer_gather(const NodeView& view) {
  const size_t axis = indexed_axis(view);
  return gathered(view,
                  joined(joined(part(view.shape(0), 0, axis), view.shape(1)), part(view.shape(0), axis + 1)));
}

// The axis of an op that has an index for each element that it moves.
size_t element_axis(const NodeView& view) {
  const size_t indexed = indexed_axis(view);
  require_rank(view, 1, view.rank(0), view.rank(0));
  for (size_t axis = 0; axis < view.rank(0); ++axis) {
    if (axis != indexed && view.shape(1)[axis] > view.shape(0)[axis]) {
      invalid("along axis {} the indices exceed the data: {} and {}", axis, state_input(view, 1),
              state_input(view, 0));
    }
  }
  return indexed;
}

Types infer_gather_elements(const NodeView& view) {
  element_axis(view);
  return gathered(view, view.shape(1));
}

// The shape of all that the tuples in input 1 select from input 0.
Shape selected_shape(const NodeView& view, int64_t batch_dims) {
  require_type(view, 1, Accepts::indices);
  require_rank(view, 1, 1);
  const Shape& data = view.shape(0);
  const Shape& indices = view.shape(1);
  const auto batch = static_cast<size_t>(batch_dims);
  if (batch_dims < 0 || batch >= indices.size() || part(data, 0, batch) != part(indices, 0, batch)) {
    invalid("{} and {}, which do not share {} batch axes", state_input(view, 0), state_input(view, 1),
            batch_dims);
  }
  const size_t indexed = batch + static_cast<size_t>(indices.back());
  if (indices.back() < 1 || indexed > data.size()) {
    invalid("{}, so it cannot take tuples of {} indices", state_input(view, 0), indices.back());
  }
  return joined(part(indices, 0, indices.size() - 1), part(data, indexed));
}

Types infer_gather_nd(const NodeView& view) {
  return gathered(view, selected_shape(view, view.node().int_attr("batch_dims", 0)));
}

Types infer_scatter_nd(const NodeView& view) {
  require_shape(view, 2, selected_shape(view, 0));
  require_targets(view, view.shape(2));
  if (view.dtype(2) != view.dtype(0)) {
    invalid("{}, but its updates {}; `copy` casts one", state_input(view, 0), state_input(view, 2));
  }
  return {view.type(0)};
}

// Each index becomes a whole tuple, with the element's own position on the other axes.
Names lower_scatter_elements(const NodeView& view, Builder& builder) {
  const size_t indexed = element_axis(view);
  const Shape& shape = view.shape(1);
  require_shape(view, 2, shape);
  const int64_t count = element_count(shape);
  Names columns;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const std::string column = axis == indexed ? view.name(1) : positions(builder, shape, axis);
    columns.push_back(
        builder.reshape(builder.broadcast(builder.cast(column, view.dtype(1)), shape), {count, 1}));
  }
  const std::string tuples = builder.add("concat", columns, {{"axis", 1}});
  return {builder.add("scatter_nd", {view.name(0), tuples, builder.reshape(view.name(2), {count})},
                      {{"reduction", choice_of(view.node(), "reduction")}})};
}

// For each of `size` places, the last element of the list that names it, or -1.
Types infer_last_writer(const NodeView& view) {
  require_rank(view, 0, 1, 1);
  if (view.dtype(0) != DType::int32) invalid("{}, but must hold int32", state_input(view, 0));
  return {{DType::int32, {positive_attr(view.node(), "size")}}};
}

// The gather checks each batch's start. A place then knows which update it takes.
Names lower_tensor_scatter(const NodeView& view, Builder& builder) {
  const Shape& cache = view.shape(0);
  const size_t axis = normalize_axis(view.node().int_attr("axis", -2), cache.size());
  require_rank(view, 1, cache.size(), cache.size());
  const int64_t count = view.shape(1)[axis];
  require_shape(view, 1, joined(joined(part(cache, 0, axis), {count}), part(cache, axis + 1)));
  if (axis == 0 || count > cache[axis])
    invalid("{} and {}, which do not fit axis {}", state_input(view, 0), state_input(view, 1), axis);
  if (count == 0) return {view.name(0)};
  const bool wraps = choice_of(view.node(), "mode") == "circular";
  std::string from = builder.cast(positions(builder, cache, axis), DType::int64);
  if (view.node().has_input(2)) {
    const std::string first =
        wraps ? view.name(2)
              : builder.add("gather", {positions(builder, {cache[axis] - count + 1}, 0), view.name(2)});
    from = builder.add("sub", {from, builder.reshape(builder.cast(first, DType::int64),
                                                     joined({cache[0]}, Shape(cache.size() - 1, 1)))});
  }
  if (wraps) from = with_scalar(builder, "mod", from, static_cast<double>(cache[axis]));
  const std::string held =
      builder.add("clamp", {from}, {{"min", 0.0}, {"max", static_cast<double>(count - 1)}});
  const std::string updates = builder.add("gather_elements", {view.name(1), builder.broadcast(held, cache)},
                                          {{"axis", static_cast<int64_t>(axis)}});
  return {builder.add("where", {builder.add("equal", {held, from}), updates, view.name(0)})};
}

// Along `time_axis`, the first so many of each batch are turned around.
Names lower_reverse_sequence(const NodeView& view, Builder& builder) {
  require_rank(view, 0, 2);
  const Shape& shape = view.shape(0);
  const size_t time = normalize_axis(view.node().int_attr("time_axis", 0), 2);
  if (normalize_axis(view.node().int_attr("batch_axis", 1), 2) == time) invalid("its two axes are the same");
  Shape each(shape.size(), 1);
  each[1 - time] = shape[1 - time];
  const std::string lengths = builder.reshape(builder.cast(view.name(1), DType::int32), each);
  const std::string step = positions(builder, shape, time);
  const std::string mirror = with_scalar(builder, "sub", builder.add("sub", {lengths, step}), 1);
  const std::string from = builder.add("where", {builder.add("less", {step, lengths}), mirror, step});
  return {builder.add("gather_elements", {view.name(0), builder.broadcast(from, shape)},
                      {{"axis", static_cast<int64_t>(time)}})};
}

}  // namespace

std::vector<Schema> indexing_ops() {
  using enum OpKind;
  const AttrSchema reduction{"reduction", AttrType::string, 0, {"none", "add", "mul", "max", "min"}};
  return {
      {.name = "gather",
       .traits = trait::kGathers,
       .kind = view,
       .min_inputs = 2,
       .max_inputs = 2,
       .attrs = {{"axis"}},
       .infer = infer_gather},
      {.name = "gather_elements",
       .traits = trait::kGathers,
       .kind = view,
       .min_inputs = 2,
       .max_inputs = 2,
       .attrs = {{"axis"}},
       .infer = infer_gather_elements},
      {.name = "gather_nd",
       .traits = trait::kGathers,
       .kind = view,
       .min_inputs = 2,
       .max_inputs = 2,
       .attrs = {{"batch_dims"}},
       .infer = infer_gather_nd},
      {.name = "last_writer", .attrs = {{"size"}}, .infer = infer_last_writer},
      {.name = "reverse_sequence",
       .kind = composite,
       .min_inputs = 2,
       .max_inputs = 2,
       .attrs = {{"batch_axis"}, {"time_axis"}},
       .lower = lower_reverse_sequence},
      {.name = "tensor_scatter",
       .kind = composite,
       .min_inputs = 2,
       .max_inputs = 3,
       .attrs = {{"axis"}, {"mode", AttrType::string, 0, {"linear", "circular"}}},
       .lower = lower_tensor_scatter},
      {.name = "scatter_elements",
       .kind = composite,
       .min_inputs = 3,
       .max_inputs = 3,
       .attrs = {{"axis"}, reduction},
       .lower = lower_scatter_elements},
      {.name = "scatter_nd",
       .min_inputs = 3,
       .max_inputs = 3,
       .attrs = {reduction},
       .infer = infer_scatter_nd},
  };
}

}  // namespace vkfuse
