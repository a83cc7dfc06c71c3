#include <algorithm>

#include "base/error.hpp"
#include "reference/elements.hpp"
#include "reference/kernels.hpp"

namespace vkfuse::reference {
namespace {

size_t axis_of(const NodeView& view) { return normalize_axis(view.node().int_attr("axis", 0), view.rank(0)); }

// Element `at` of input 1, as a position from the front of an axis of input 0.
int64_t index_along(const NodeView& view, int64_t at, size_t axis) {
  const int64_t index = view.value(1).get_int(at);
  const int64_t size = view.shape(0)[axis];
  if (index < -size || index >= size) {
    invalid("'{}' holds the index {}, but axis {} of '{}' has {} elements", view.name(1), index, axis,
            view.name(0), size);
  }
  return index < 0 ? index + size : index;
}

// The offset of the block of input 0 that each tuple of input 1 selects.
Ints tuple_offsets(const NodeView& view, size_t batch_axes) {
  const Ints strides = strides_of(view.shape(0));
  const int64_t length = view.shape(1).back();
  const int64_t per_batch = count_between(view.shape(1), batch_axes, view.rank(1) - 1);
  Ints offsets(view.value(1).count() / length);
  for (int64_t tuple = 0; tuple < std::ssize(offsets); ++tuple) {
    offsets[tuple] = tuple / per_batch * count_between(view.shape(0), batch_axes);
    for (int64_t i = 0; i < length; ++i) {
      offsets[tuple] += index_along(view, tuple * length + i, batch_axes + i) * strides[batch_axes + i];
    }
  }
  return offsets;
}

template <typename Number>
Combine<Number> scatter_rule(std::string_view reduction) {
  if (reduction == "add") return plus;
  if (reduction == "mul") return times;
  if (reduction == "max") return larger;
  if (reduction == "min") return smaller;
  return [](Number /*old*/, Number update) { return update; };
}

// In order, so that the last of several updates to one element stays.
template <typename Number>
Tensor scatter(const NodeView& view) {
  const Combine<Number> combine = scatter_rule<Number>(choice_of(view.node(), "reduction"));
  std::vector<Number> data(view.value(0).count());
  load(view.value(0), 0, data);
  std::vector<Number> block(count_between(view.shape(0), view.shape(1).back()));
  int64_t first = 0;
  for (const int64_t offset : tuple_offsets(view, 0)) {
    load(view.value(2), first, block);
    first += std::ssize(block);
    std::transform(block.begin(), block.end(), data.begin() + offset, data.begin() + offset,
                   [&](Number update, Number old) { return combine(old, update); });
  }
  Tensor result(view.type(0));
  store(result, 0, data);
  return result;
}

}  // namespace

Results gather(const NodeView& view, const TensorType& /*result*/) {
  const size_t axis = axis_of(view);
  const Shape& shape = view.shape(0);
  const int64_t inner = count_between(shape, axis + 1);
  Ints picked(view.value(1).count());
  for (int64_t i = 0; i < std::ssize(picked); ++i) picked[i] = index_along(view, i, axis) * inner;
  return {take(view.value(0),
               {steps(count_between(shape, 0, axis), shape[axis] * inner), picked, steps(inner, 1)})};
}

Results gather_elements(const NodeView& view, const TensorType& result) {
  const size_t indexed = axis_of(view);
  const Ints strides = strides_of(view.shape(0));
  Ints offsets(result.count());
  for (int64_t at = 0; at < std::ssize(offsets); ++at) {
    int64_t rest = at;
    for (size_t axis = result.rank(); axis-- > 0; rest /= result.shape[axis]) {
      offsets[at] +=
          strides[axis] * (axis == indexed ? index_along(view, at, axis) : rest % result.shape[axis]);
    }
  }
  return {take(view.value(0), {offsets})};
}

Results gather_nd(const NodeView& view, const TensorType& /*result*/) {
  const auto batch_axes = static_cast<size_t>(view.node().int_attr("batch_dims", 0));
  const int64_t block = count_between(view.shape(0), batch_axes + view.shape(1).back());
  return {take(view.value(0), {tuple_offsets(view, batch_axes), steps(block, 1)})};
}

Results last_writer(const NodeView& view, const TensorType& result) {
  Ints writers(result.count(), -1);
  for (int64_t i = 0; i < view.value(0).count(); ++i) {
    if (const int64_t place = view.value(0).get_int(i); place >= 0 && place < std::ssize(writers))
      writers[place] = i;
  }
  return {Tensor::from_ints(result, writers)};
}

Results scatter_nd(const NodeView& view, const TensorType& result) {
  return {is_float(result.dtype) ? scatter<double>(view) : scatter<int64_t>(view)};
}

}  // namespace vkfuse::reference
