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
