#include "graph/ops/support.hpp"

#include <algorithm>
#include <numeric>

namespace vkfuse {
namespace {

// Every `gap`th element of the progression. Integers wrap, so that none is rounded.
Tensor sample_progression(const Tensor& start, const Tensor& step, int64_t gap, int64_t count) {
  Tensor values({start.dtype(), {count}});
  for (int64_t i = 0; i < count; ++i) {
    if (is_float(start.dtype())) {
      values.set_double(i, start.get_double(0) + static_cast<double>(i * gap) * step.get_double(0));
    } else {
      const uint64_t distance = static_cast<uint64_t>(i * gap) * static_cast<uint64_t>(step.get_int(0));
      values.set_int(i, static_cast<int64_t>(static_cast<uint64_t>(start.get_int(0)) + distance));
    }
  }
  return values;
}

}  // namespace

std::string state_input(const NodeView& view, size_t input) {
  return fmt::format("'{}' is {}", view.name(input), to_string(view.type(input)));
}

void require_type(const NodeView& view, size_t input, Accepts accepts) {
  const DType dtype = view.dtype(input);
  const auto require = [&](bool holds, std::string_view what) {
    if (!holds) invalid("{}, but must hold {}; `copy` casts it", state_input(view, input), what);
  };
  switch (accepts) {
    case Accepts::any: break;
    case Accepts::numbers: require(dtype != DType::boolean, "numbers"); break;
    case Accepts::floats: require(is_float(dtype), "floats"); break;
    case Accepts::wholes: require(!is_float(dtype) && dtype != DType::boolean, "integers"); break;
    case Accepts::bools: require(dtype == DType::boolean, "bools"); break;
    case Accepts::indices: require(dtype == DType::int32 || dtype == DType::int64, "int32 or int64"); break;
  }
}

void require_same_type(const NodeView& view, size_t first, size_t last) {
  for (size_t i = first + 1; i <= last && i < view.node().inputs.size(); ++i) {
    if (view.node().has_input(i) && view.dtype(i) != view.dtype(first)) {
      invalid("{} and {}, but their types must be the same; `copy` casts one", state_input(view, first),
              state_input(view, i));
    }
  }
}

void require_rank(const NodeView& view, size_t input, size_t least, size_t most) {
  if (view.rank(input) >= least && view.rank(input) <= most) return;
  invalid("{}, but must have rank {}{}", state_input(view, input), least,
          least == most ? "" : fmt::format(" to {}", most));
}

void require_shape(const NodeView& view, size_t input, const Shape& shape) {
  if (view.shape(input) != shape) invalid("{}, but must be {}", state_input(view, input), to_string(shape));
}

void require_one_element(const NodeView& view, size_t input) {
  if (view.type(input).count() != 1) invalid("{}, but must be a scalar", state_input(view, input));
}

Shape broadcast_inputs(const NodeView& view) {
  Shape shape;
  for (size_t i = 0; i < view.node().inputs.size(); ++i) shape = broadcast_shapes(shape, view.shape(i));
  return shape;
}

bool broadcasts_to(const Shape& from, const Shape& to) {
  return from.size() <= to.size() && std::equal(from.rbegin(), from.rend(), to.rbegin(),
                                                [](int64_t a, int64_t b) { return a == 1 || a == b; });
}

void require_broadcast_to(const NodeView& view, size_t input, const Shape& shape) {
  if (!broadcasts_to(view.shape(input), shape)) {
    invalid("{}, which does not broadcast to {}", state_input(view, input), to_string(shape));
  }
}

Ints static_ints(const NodeView& view, size_t input, Ints fallback) {
  if (!view.node().has_input(input)) return fallback;
  require_rank(view, input, 0, 1);
  require_type(view, input, Accepts::indices);
  return view.value(input).to_ints();
}

int64_t static_int(const NodeView& view, size_t input) {
  require_one_element(view, input);
  require_type(view, input, Accepts::indices);
  return view.value(input).get_int(0);
}

int64_t positive_attr(const Node& node, std::string_view key) {
  constexpr int64_t kLargest = int64_t{1} << 24;
  if (!node.has_attr(key)) invalid("attribute '{}' is required", key);
  const int64_t value = node.int_attr(key, 0);
  if (value < 1 || value > kLargest)
    invalid("attribute '{}' is {}, but must be from 1 to {}", key, value, kLargest);
  return value;
}

std::vector<size_t> normalize_axes(const Ints& axes, size_t rank) {
  std::vector<size_t> normal;
  for (const int64_t given : axes) {
    const size_t axis = normalize_axis(given, rank);
    if (std::count(normal.begin(), normal.end(), axis) > 0) invalid("axis {} is given twice", axis);
    normal.push_back(axis);
  }
  return normal;
}

Ints count_up(size_t begin, size_t end) {
  Ints values(end - begin);
  std::iota(values.begin(), values.end(), static_cast<int64_t>(begin));
  return values;
}

Shape joined(Shape front, const Shape& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

Shape part(const Shape& shape, size_t begin, size_t end) {
  Shape sizes;
  for (size_t axis = begin; axis < std::min(end, shape.size()); ++axis) sizes.push_back(shape[axis]);
  return sizes;
}

DType working_type(DType dtype) {
  return is_float(dtype) && dtype != DType::float64 ? DType::float32 : DType::float64;
}

std::string widened(const NodeView& view, size_t input, Builder& builder) {
  return builder.cast(view.name(input), working_type(view.dtype(input)));
}

std::string with_scalar(Builder& builder, std::string_view op, const std::string& value, double scalar) {
  return builder.add(op, {value, builder.scalar_like(value, scalar)});
}

std::string progression(Builder& builder, const Tensor& start, const Tensor& step, int64_t count) {
  constexpr int64_t kBlock = int64_t{1} << 18;
  if (count <= kBlock) return builder.constant(sample_progression(start, step, 1, count));
  // A long one is the outer sum of two short ones, so that finding a type never fills the memory.
  const int64_t blocks = ceil_div(element_count({count}), kBlock);
  const Tensor firsts = sample_progression(start, step, kBlock, blocks).reshaped({blocks, 1});
  const Tensor offsets = sample_progression(Tensor::scalar(start.dtype(), 0), step, 1, kBlock);
  const std::string sum = builder.add("add", {builder.constant(firsts), builder.constant(offsets)});
  return builder.slice(builder.reshape(sum, {blocks * kBlock}), 0, 0, count);
}

std::string positions(Builder& builder, const Shape& shape, size_t axis) {
  if (shape[axis] > std::numeric_limits<int32_t>::max()) {
    unsupported("an axis of {} elements is too long to number", shape[axis]);
  }
  Shape column(shape.size() - axis, 1);
  column[0] = shape[axis];
  const std::string list =
      progression(builder, Tensor::scalar(DType::int32, 0), Tensor::scalar(DType::int32, 1), shape[axis]);
  return builder.reshape(list, column);
}

std::string diagonal_mask(Builder& builder, std::string_view op, int64_t rows, int64_t columns,
                          int64_t offset) {
  const std::string column = positions(builder, {rows, columns}, 1);
  const std::string distance = builder.add("sub", {column, positions(builder, {rows, columns}, 0)});
  return with_scalar(builder, op, distance, static_cast<double>(std::clamp(offset, -rows, columns)));
}

std::string p_norm(Builder& builder, const std::string& value, int64_t p,
                   const std::function<std::string(const std::string&)>& sum) {
  if (p < 1) invalid("attribute 'p' is {}, but must be at least 1", p);
  if (p == 1) return sum(builder.add("abs", {value}));
  builder.keep_fp32();
  if (p == 2) return builder.add("sqrt", {sum(builder.add("mul", {value, value}))});
  const auto power = static_cast<double>(p);
  return with_scalar(builder, "pow", sum(with_scalar(builder, "pow", builder.add("abs", {value}), power)),
                     1 / power);
}

}  // namespace vkfuse
