#pragma once

#include <limits>

#include "base/error.hpp"
#include "graph/builder.hpp"
#include "graph/geometry.hpp"
#include "graph/ops/families.hpp"

// What the schemas share: checks whose messages name the input, and pieces of lowerings.
namespace vkfuse {

using Types = std::vector<TensorType>;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

enum class Accepts { any, numbers, floats, wholes, bools, indices };

// "'x' is float32[1,3]"
std::string state_input(const NodeView& view, size_t input);

void require_type(const NodeView& view, size_t input, Accepts accepts);
// Those of inputs `first` to `last` that are present have the element type of input `first`.
void require_same_type(const NodeView& view, size_t first, size_t last = kAnyCount);
void require_rank(const NodeView& view, size_t input, size_t least, size_t most = kMaxRank);
void require_shape(const NodeView& view, size_t input, const Shape& shape);
void require_one_element(const NodeView& view, size_t input);
void require_broadcast_to(const NodeView& view, size_t input, const Shape& shape);
// The shape to which all the inputs broadcast.
Shape broadcast_inputs(const NodeView& view);
bool broadcasts_to(const Shape& from, const Shape& to);

// A static input that is a list of integers, or `fallback` if it is left out.
Ints static_ints(const NodeView& view, size_t input, Ints fallback = {});
// A static input that is one integer.
int64_t static_int(const NodeView& view, size_t input);
// An attribute that must be present, and from 1 to 2^24.
int64_t positive_attr(const Node& node, std::string_view key);

// Each counted from the front, in the given order. Throws if one is out of range or repeated.
std::vector<size_t> normalize_axes(const Ints& axes, size_t rank);
// begin, begin + 1, ... up to but not including end.
Ints count_up(size_t begin, size_t end);
Shape joined(Shape front, const Shape& back);
// Axes `begin` up to but not including `end`.
Shape part(const Shape& shape, size_t begin, size_t end = kAnyCount);
// Throws if the product is beyond the limit on elements.
inline int64_t checked_product(int64_t a, int64_t b) { return element_count({a, b}); }

// The type in which a lowering computes in floating point: halves would overflow, and integers be cut.
DType working_type(DType dtype);
// Input `input`, cast to its working type.
std::string widened(const NodeView& view, size_t input, Builder& builder);
// `op` applied to `value` and a scalar of its type.
std::string with_scalar(Builder& builder, std::string_view op, const std::string& value, double scalar);
// The list start, start + step, ... of `count` elements, with the type of `start`.
std::string progression(Builder& builder, const Tensor& start, const Tensor& step, int64_t count);
// The int32 position along `axis` of each element of `shape`, in a shape that broadcasts to it.
std::string positions(Builder& builder, const Shape& shape, size_t axis);
// A bool matrix: the comparison `op` of each element's column with its row plus `offset`.
std::string diagonal_mask(Builder& builder, std::string_view op, int64_t rows, int64_t columns,
                          int64_t offset);
// The p-norm of what `sum` adds up.
std::string p_norm(Builder& builder, const std::string& value, int64_t p,
                   const std::function<std::string(const std::string&)>& sum);

}  // namespace vkfuse
