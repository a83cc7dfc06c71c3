// Ops that find their places in a picture: regions, moved taps, and windows that are put back.

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "graph/geometry.hpp"
#include "graph/ops/families.hpp"
#include "graph/ops/support.hpp"

namespace vkfuse {
namespace {

// The windows of a pool with the node's attributes, over a picture of these sizes.
Window pool_window(const Node& node, const Shape& kernel, const Shape& sizes) {
  Node pool{.op = "max_pool", .inputs = {node.inputs[0]}, .attrs = node.attrs};
  pool.attrs["kernel_shape"] = kernel;
  const TensorType type{DType::float32, joined({1, 1}, sizes)};
  return window_of(NodeView(pool, {&type}, {nullptr}));
}

Ints coordinates_of(int64_t flat, const Shape& shape) {
  Ints at(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; flat /= shape[axis]) at[axis] = flat % shape[axis];
  return at;
}

// Where a tap of an output lies along each axis, which may be in the padding.
Ints tap_place(const Window& window, int64_t output, int64_t tap) {
  Ints at = coordinates_of(output, window.output);
  const Ints taps = coordinates_of(tap, window.kernel);
  for (size_t axis = 0; axis < at.size(); ++axis)
    at[axis] = at[axis] * window.stride[axis] - window.pad_begin[axis] + taps[axis] * window.dilation[axis];
  return at;
}

Tensor new_table(DType dtype, const Shape& shape) {
  constexpr int64_t kLargestTable = int64_t{1} << 27;
  if (element_count(shape) > kLargestTable) unsupported("more than {} taps in one plane", kLargestTable);
  return Tensor({dtype, shape});
}

// [outputs, taps]: the flat place of each tap in the input, or -1.
Tensor tap_table(const Window& window) {
  const int64_t taps = element_count(window.kernel);
  Tensor table = new_table(DType::int32, {element_count(window.output), taps});
  for (int64_t i = 0; i < table.count(); ++i) {
    const Ints at = tap_place(window, i / taps, i % taps);
    int64_t flat = 0;
    for (size_t axis = 0; axis < at.size() && flat >= 0; ++axis)
      flat = at[axis] < 0 || at[axis] >= window.input[axis] ? -1 : flat * window.input[axis] + at[axis];
    table.set_int(i, flat);
  }
  return table;
}

Names lower_col2im(const NodeView& view, Builder& builder) {
  require_rank(view, 0, 3, 3);
  const Shape& x = view.shape(0);
  const Window window = pool_window(view.node(), static_ints(view, 2), static_ints(view, 1));
  const Tensor places = tap_table(window);
  const int64_t blocks = places.shape()[0];
  const int64_t taps = places.shape()[1];
  if (x[1] % taps != 0 || x[2] != blocks)
    invalid("{}, but it needs {} blocks of {} taps", state_input(view, 0), blocks, taps);
  Tensor sources = new_table(DType::int32, {taps, element_count(window.input)});
  Tensor is_reached({DType::boolean, sources.shape()});
  for (int64_t i = 0; i < places.count(); ++i) {
    if (places.get_int(i) < 0) continue;
    const int64_t at = i % taps * sources.shape()[1] + places.get_int(i);
    sources.set_int(at, i % taps * blocks + i / taps);
    is_reached.set_int(at, 1);
  }
  const std::string planes = builder.reshape(view.name(0), {x[0] * x[1] / taps, taps * blocks});
  const std::string terms =
      builder.add("where", {builder.constant(is_reached),
                            builder.add("gather", {planes, builder.constant(sources)}, {{"axis", 1}}),
                            builder.scalar_like(planes, 0)});
  return {builder.reshape(builder.add("reduce_sum", {terms, builder.list({1})}),
                          joined({x[0], x[1] / taps}, window.input))};
}

// The indices count in the shape that is asked for, as those of the pool that it undoes do.
Names lower_max_unpool(const NodeView& view, Builder& builder) {
  const Node& node = view.node();
  require_rank(view, 0, 3);
  require_shape(view, 1, view.shape(0));
  const size_t rank = view.rank(0) - 2;
  const Ints kernel = node.ints_attr("kernel_shape");
  const Ints strides = node.ints_attr("strides", Ints(rank, 1));
  const Ints pads = node.ints_attr("pads", Ints(2 * rank, 0));
  if (kernel.size() != rank || strides.size() != rank || pads.size() != 2 * rank)
    invalid("{}, so its kernel, strides and pads must be for {} axes", state_input(view, 0), rank);
  Shape shape = view.shape(0);
  for (size_t axis = 0; axis < rank; ++axis)
    shape[axis + 2] = checked_product(shape[axis + 2], strides[axis]) - strides[axis] + kernel[axis] -
                      pads[axis] - pads[rank + axis];
  shape = static_ints(view, 2, shape);
  const int64_t count = view.type(0).count();
  const std::string zeros = builder.broadcast(builder.scalar_like(view.name(0), 0), {element_count(shape)});
  return {builder.reshape(builder.add("scatter_nd", {zeros, builder.reshape(view.name(1), {count, 1}),
                                                     builder.reshape(view.name(0), {count})}),
                          shape)};
}

// The two whole neighbours of coordinates along an axis, held inside it, each with its weight.
struct Neighbour {
  std::string index;
  std::string is_inside;
  std::string weight;
};

std::array<Neighbour, 2> neighbours(Builder& builder, const std::string& at, int64_t size) {
  const std::string below = builder.add("floor", {at});
  const std::string share = builder.add("sub", {at, below});
  const auto neighbour = [&](const std::string& whole, const std::string& weight) {
    const std::string held = builder.add("clamp", {builder.cast(whole, DType::int32)},
                                         {{"min", 0.0}, {"max", static_cast<double>(size - 1)}});
    return Neighbour{held, builder.add("equal", {builder.cast(held, builder.type(at).dtype), whole}), weight};
  };
  return {neighbour(below, builder.add("sub", {builder.scalar_like(share, 1), share})),
          neighbour(with_scalar(builder, "add", below, 1), share)};
}

// [batch, offset groups, their channels, taps * outputs]
std::string moved_taps(const NodeView& view, Builder& builder, const Window& window, int64_t groups) {
  const Shape& x = view.shape(0);
  const int64_t taps = element_count(window.kernel);
  const int64_t outputs = element_count(window.output);
  const Shape shape{x[0], groups, x[1] / groups, taps * outputs};
  const std::string offsets = builder.reshape(widened(view, 2, builder), {x[0], groups, taps, 2, outputs});
  const auto along = [&](size_t axis) {
    Tensor places = new_table(builder.type(offsets).dtype, {taps * outputs});
    for (int64_t i = 0; i < places.count(); ++i)
      places.set_int(i, tap_place(window, i % outputs, i / outputs)[axis]);
    const auto first = static_cast<int64_t>(axis);
    const std::string moves =
        builder.reshape(builder.slice(offsets, 3, first, first + 1), {x[0], groups, 1, shape[3]});
    return neighbours(builder, builder.add("add", {moves, builder.constant(places)}), x[2 + axis]);
  };
  const std::string planes = builder.reshape(view.name(0), {x[0], groups, shape[2], x[2] * x[3]});
  const std::array<Neighbour, 2> columns = along(1);
  Names corners;
  for (const Neighbour& row : along(0)) {
    for (const Neighbour& column : columns) {
      const std::string flat = builder.add(
          "add", {with_scalar(builder, "mul", row.index, static_cast<double>(x[3])), column.index});
      const std::string value =
          builder.add("gather_elements", {planes, builder.broadcast(flat, shape)}, {{"axis", 3}});
      const std::string inside = builder.add("where", {builder.add("and", {row.is_inside, column.is_inside}),
                                                       value, builder.scalar_like(value, 0)});
      corners.push_back(builder.add(
          "mul", {inside, builder.cast(builder.add("mul", {row.weight, column.weight}), view.dtype(0))}));
    }
  }
  return builder.add("sum", corners);
}

Names lower_deform_conv(const NodeView& view, Builder& builder) {
  const Node& node = view.node();
  require_type(view, 0, Accepts::floats);
  require_same_type(view, 0);
  if (view.rank(0) != 4) unsupported("other than two spatial axes");
  require_rank(view, 1, 4, 4);
  const Shape& x = view.shape(0);
  const Shape& w = view.shape(1);
  const int64_t groups = node.has_attr("group") ? positive_attr(node, "group") : 1;
  const int64_t moved = node.has_attr("offset_group") ? positive_attr(node, "offset_group") : 1;
  if (x[1] != w[1] * groups || w[0] % groups != 0 || x[1] % moved != 0)
    invalid("{} and {}, which do not fit its groups", state_input(view, 0), state_input(view, 1));
  const Window window = pool_window(node, part(w, 2), part(x, 2));
  const int64_t taps = w[2] * w[3];
  const int64_t outputs = element_count(window.output);
  require_shape(view, 2, joined({x[0], 2 * moved * taps}, window.output));
  std::string values = moved_taps(view, builder, window, moved);
  if (node.has_input(4)) {
    require_shape(view, 4, joined({x[0], moved * taps}, window.output));
    values = builder.add("mul", {values, builder.reshape(view.name(4), {x[0], moved, 1, taps * outputs})});
  }
  const Names operands{builder.reshape(values, joined({x[0], x[1] * taps}, window.output)),
                       builder.reshape(view.name(1), {w[0], w[1] * taps, 1, 1}),
                       node.has_input(3) ? view.name(3) : ""};
  return {builder.add("conv2d", operands, {{"groups", groups}})};
}

Names lower_affine_grid(const NodeView& view, Builder& builder) {
  require_type(view, 0, Accepts::floats);
  const Shape size = static_ints(view, 1);
  if (size.size() != 4 && size.size() != 5) invalid("its size {} must have 4 or 5 numbers", to_string(size));
  const Shape sizes = part(size, 2);
  const int64_t rank = std::ssize(sizes);
  require_shape(view, 0, {size[0], rank, rank + 1});
  const bool at_corners = view.node().int_attr("align_corners", 0) != 0;
  builder.keep_fp32();
  const std::string theta = widened(view, 0, builder);
  Shape each(sizes.size() + 2, 1);
  each.front() = size[0];
  each.back() = rank;
  const auto column = [&](int64_t i) { return builder.reshape(builder.slice(theta, 2, i, i + 1), each); };
  std::string grid = column(rank);
  for (int64_t i = 0; i < rank; ++i) {
    const auto count = static_cast<double>(sizes[rank - 1 - i]);
    const double step = 2 / (at_corners ? std::max(count - 1, 1.0) : count);
    const std::string places =
        builder.cast(positions(builder, joined(sizes, {1}), rank - 1 - i), builder.type(theta).dtype);
    const std::string base = with_scalar(builder, "add", with_scalar(builder, "mul", places, step),
                                         at_corners ? -1 : step / 2 - 1);
    grid = builder.add("add", {grid, builder.add("mul", {base, column(i)})});
  }
  return {builder.cast(grid, view.dtype(0))};
}

Types infer_roi_pool(const NodeView& view) {
  const Node& node = view.node();
  require_type(view, 0, Accepts::floats);
  require_rank(view, 0, 4, 4);
  require_same_type(view, 0, 1);
  require_rank(view, 2, 1, 1);
  require_shape(view, 1, {view.shape(2)[0], 4});
  if (view.dtype(2) != DType::int32) invalid("{}, but must hold int32", state_input(view, 2));
  const int64_t ratio = node.int_attr("sampling_ratio", 0);
  if (ratio < 0 || ratio > 64) invalid("attribute 'sampling_ratio' is {}, but must be from 0 to 64", ratio);
  const auto size = [&](const char* key) { return node.has_attr(key) ? positive_attr(node, key) : 1; };
  return {{view.dtype(0), {view.shape(2)[0], view.shape(0)[1], size("output_height"), size("output_width")}}};
}

// The gather checks each region's image.
Names lower_roi_align(const NodeView& view, Builder& builder) {
  require_rank(view, 0, 4, 4);
  const std::string images = builder.add("gather", {positions(builder, {view.shape(0)[0]}, 0), view.name(2)});
  return {builder.add("roi_pool", {view.name(0), view.name(1), images}, view.node().attrs)};
}

}  // namespace

std::string places_of_maxima(const NodeView& view, Builder& builder) {
  const Window window = window_of(view);
  const Shape& x = view.shape(0);
  const Tensor given = tap_table(window);
  const int64_t taps = given.shape()[1];
  // A tap in the padding repeats the window's first real one.
  Tensor read(given.type());
  Tensor told({DType::int64, {given.count()}});
  for (int64_t i = 0; i < given.count(); ++i) {
    int64_t place = given.get_int(i);
    for (int64_t tap = 0; tap < taps && place < 0; ++tap) place = given.get_int(i - i % taps + tap);
    if (place < 0) unsupported("the indices of a window that holds only padding");
    read.set_int(i, place);
    if (view.node().int_attr("storage_order", 0) != 0) {
      const Ints at = coordinates_of(std::exchange(place, 0), window.input);
      for (size_t axis = at.size(); axis-- > 0;) place = place * window.input[axis] + at[axis];
    }
    told.set_int(i, place);
  }
  const int64_t plane = element_count(window.input);
  const std::string planes =
      builder.reshape(is_float(view.dtype(0)) ? view.name(0) : builder.cast(view.name(0), DType::float32),
                      {x[0] * x[1], plane});
  const std::string best =
      builder.add("arg_max", {builder.add("gather", {planes, builder.constant(read)}, {{"axis", 1}})},
                  {{"axis", 2}, {"keepdims", 0}});
  const auto starts = [&](size_t axis, int64_t step) {
    return with_scalar(builder, "mul",
                       builder.cast(positions(builder, builder.shape(best), axis), DType::int64),
                       static_cast<double>(step));
  };
  const std::string within =
      builder.add("gather", {builder.constant(told), builder.add("add", {best, starts(1, taps)})});
  return builder.reshape(builder.add("add", {within, starts(0, plane)}),
                         joined(part(x, 0, 2), window.output));
}

std::vector<Schema> patch_ops() {
  using enum AttrType;
  using enum OpKind;
  const AttrSchema dilations{"dilations", integers};
  const AttrSchema kernel{"kernel_shape", integers};
  const AttrSchema pads{"pads", integers};
  const AttrSchema strides{"strides", integers};
  const std::vector<AttrSchema> of_regions{
      {"coordinate_transformation_mode", string, 0, {"half_pixel", "output_half_pixel"}},
      {"mode", string, 0, {"avg", "max"}},
      {"output_height"},
      {"output_width"},
      {"sampling_ratio"},
      {"spatial_scale", number}};
  return {
      {.name = "affine_grid",
       .kind = composite,
       .min_inputs = 2,
       .max_inputs = 2,
       .attrs = {{"align_corners"}},
       .static_inputs = {1},
       .lower = lower_affine_grid},
      {.name = "col2im",
       .kind = composite,
       .min_inputs = 3,
       .max_inputs = 3,
       .attrs = {dilations, pads, strides},
       .static_inputs = {1, 2},
       .lower = lower_col2im},
      {.name = "deform_conv",
       .kind = composite,
       .min_inputs = 3,
       .max_inputs = 5,
       .attrs = {dilations, kernel, pads, strides, {"group"}, {"offset_group"}},
       .lower = lower_deform_conv},
      {.name = "max_unpool",
       .kind = composite,
       .min_inputs = 2,
       .max_inputs = 3,
       .attrs = {kernel, pads, strides},
       .static_inputs = {2},
       .lower = lower_max_unpool},
      {.name = "roi_align",
       .kind = composite,
       .min_inputs = 3,
       .max_inputs = 3,
       .attrs = of_regions,
       .lower = lower_roi_align},
      {.name = "roi_pool", .min_inputs = 3, .max_inputs = 3, .attrs = of_regions, .infer = infer_roi_pool},
  };
}

}  // namespace vkfuse
