#include "base/shape.hpp"

#include <charconv>

#include <algorithm>

#include "base/error.hpp"

namespace vkfuse {

int64_t element_count(const Shape& shape) {
  int64_t count = 1;
  bool empty = false;
  for (const int64_t size : shape) {
    if (size < 0) invalid("shape {} has a negative dimension", to_string(shape));
    if (size == 0) {
      empty = true;
    } else if (__builtin_mul_overflow(count, size, &count) || count > kMaxElements) {
      invalid("shape {} is too large: the limit is {} elements", to_string(shape), kMaxElements);
    }
  }
  return empty ? 0 : count;
}

Ints strides_of(const Shape& shape) {
  Ints strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  return strides;
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  for (size_t axis = 0; axis < shorter.size(); ++axis) {
    int64_t& size = result[result.size() - shorter.size() + axis];
    if (size == 1) {
      size = shorter[axis];
    } else if (shorter[axis] != 1 && shorter[axis] != size) {
      invalid("shapes {} and {} do not broadcast", to_string(a), to_string(b));
    }
  }
  return result;
}

size_t normalize_axis(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count) invalid("axis {} is out of range for rank {}", axis, rank);
  return static_cast<size_t>(axis < 0 ? axis + count : axis);
}

std::string to_string(const Shape& shape) {
  std::string text = "[";
  for (const int64_t size : shape) text += (text.size() > 1 ? "," : "") + std::to_string(size);
  return text + "]";
}

std::string to_string(const TensorType& type) {
  return std::string(name_of(type.dtype)) + to_string(type.shape);
}

Shape parse_shape(const std::string& text) {
  Shape shape;
  const char* const end = text.data() + text.size();
  for (const char* at = text.data(); at != end;) {
    const auto [next, status] = std::from_chars(at, end, shape.emplace_back());
    const bool continues = end - next > 1 && std::string_view("xX,").find(*next) != std::string_view::npos;
    if (status != std::errc() || shape.back() < 0 || (next != end && !continues)) {
      fail(ErrorKind::usage, "'{}' is not a shape; write one as 1x3x224x224", text);
    }
    at = continues ? next + 1 : end;
  }
  return shape;
}

}  // namespace vkfuse
