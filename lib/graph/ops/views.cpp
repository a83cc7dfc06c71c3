#include "graph/ops/support.hpp"

namespace vkfuse {
namespace {

Types infer_reshape(const NodeView& view) {
  const Shape& input = view.shape(0);
  const Ints target = static_ints(view, 1);
  if (target.size() > kMaxRank) invalid("its target has rank {}; the limit is {}", target.size(), kMaxRank);
  const bool zero_copies = view.node().int_attr("allowzero", 0) == 0;
  Shape shape = target;
  int64_t* open = nullptr;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 0 && zero_copies) {
      if (axis >= input.size())
        invalid("{} copies axis {}, but {}", to_string(target), axis, state_input(view, 0));
      shape[axis] = input[axis];
    } else if (shape[axis] == -1) {
      if (open) invalid("{} may hold only one -1", to_string(target));
      open = &(shape[axis] = 1);
    }
  }
  if (open) {
    const int64_t rest = element_count(shape);
    if (rest == 0) invalid("the -1 in {} could be any size, since another is 0", to_string(target));
    *open = element_count(input) / rest;
  }
  if (element_count(shape) != element_count(input)) {
    invalid("{}, whose {} elements do not fit {}", state_input(view, 0), element_count(input),
            to_string(target));
  }
  return {{view.dtype(0), shape}};
}

Types infer_transpose(const NodeView& view) {
  Shape shape;
  for (const size_t axis : permutation_of(view)) shape.push_back(view.shape(0)[axis]);
  return {{view.dtype(0), shape}};
}

Types infer_slice(const NodeView& view) {
  Shape shape;
  for (const SliceAxis& axis : slice_of(view)) shape.push_back(axis.count);
  return {{view.dtype(0), shape}};
}

Types infer_concat(const NodeView& view) {
  if (!view.node().has_attr("axis")) invalid("attribute 'axis' is required");
  require_same_type(view, 0);
  Shape shape = view.shape(0);
  const size_t axis = normalize_axis(view.node().int_attr("axis", 0), shape.size());
  for (size_t i = 1; i < view.node().inputs.size(); ++i) {
    const Shape& next = view.shape(i);
    if (next.size() != shape.size() || part(next, 0, axis) != part(shape, 0, axis) ||
        part(next, axis + 1) != part(shape, axis + 1)) {
      invalid("{} and {}, but they may differ only along axis {}", state_input(view, 0), state_input(view, i),
              axis);
    }
    shape[axis] += next[axis];
    element_count(shape);
  }
  return {{view.dtype(0), shape}};
}

Types infer_bit_cast(const NodeView& view) {
  const DType dtype = parse_dtype(view.node().string_attr("dtype", name_of(view.dtype(0))));
  if (size_of(dtype) != size_of(view.dtype(0)))
    invalid("{}, but {} has another width", state_input(view, 0), name_of(dtype));
  return {{dtype, view.shape(0)}};
}

Types infer_pad(const NodeView& view) {
  if (view.node().has_input(2)) {
    require_one_element(view, 2);
    if (view.dtype(2) != view.dtype(0)) {
      invalid("{}, but its fill {}; `copy` casts one", state_input(view, 0), state_input(view, 2));
    }
  }
  const Padding padding = padding_of(view);
  Shape shape = view.shape(0);
  for (size_t axis = 0; axis < shape.size(); ++axis) shape[axis] += padding.begin[axis] + padding.end[axis];
  return {{view.dtype(0), shape}};
}

}  // namespace

std::vector<Schema> view_ops() {
  using enum OpKind;
  return {
      {.name = "bit_cast", .attrs = {{"dtype", AttrType::string}}, .infer = infer_bit_cast},
      {.name = "concat", .kind = view, .max_inputs = kAnyCount, .attrs = {{"axis"}}, .infer = infer_concat},
      {.name = "pad",
       .kind = view,
       .min_inputs = 2,
       .max_inputs = 4,
       .attrs = {{"mode", AttrType::string, 0, {"constant", "reflect", "edge", "wrap"}}},
       .static_inputs = {1, 3},
       .infer = infer_pad},
      {.name = "reshape",
       .traits = trait::kRearranges | trait::kCheap,
       .kind = view,
       .min_inputs = 2,
       .max_inputs = 2,
       .attrs = {{"allowzero"}},
       .static_inputs = {1},
       .infer = infer_reshape},
      {.name = "slice",
       .traits = trait::kStaysBetween,
       .kind = view,
       .min_inputs = 3,
       .max_inputs = 5,
       .static_inputs = {1, 2, 3, 4},
       .infer = infer_slice},
      {.name = "transpose",
       .traits = trait::kRearranges | trait::kCheap,
       .kind = view,
       .attrs = {{"perm", AttrType::integers}},
       .infer = infer_transpose},
  };
}

}  // namespace vkfuse
