#include "script/selection.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>

#include "base/error.hpp"
#include "base/interruption.hpp"
#include "reference/elements.hpp"
#include "script/host_value.hpp"

namespace vkfuse {
namespace {

Ints nonzero_places(const Tensor& x) {
  Ints places;
  for (int64_t i = 0, count = x.count(); i < count; ++i) {
    if (x.get_double(i) != 0) places.push_back(i);
  }
  return places;
}

// As in ONNX Runtime, a scalar counts as a list of one.
Tensor non_zero(const Tensor& x) {
  const Ints places = nonzero_places(x);
  const Shape shape = x.shape().empty() ? Shape{1} : x.shape();
  const TensorType type{DType::int64, {std::ssize(shape), std::ssize(places)}};
  check_host_bytes(type.bytes());
  Tensor result(type);
  auto next = result.writable_values<int64_t>().begin();
  const Ints strides = strides_of(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    for (const int64_t place : places) *next++ = place / strides[axis] % shape[axis];
  }
  return result;
}

// With no "axis", the input counts as flat.
std::pair<Tensor, size_t> along_axis(const Node& node, const Tensor& x) {
  if (!node.has_attr("axis")) return {x.reshaped({x.count()}), 0};
  return {x, normalize_axis(node.int_attr("axis", 0), x.shape().size())};
}

Tensor picked_along(const Tensor& x, size_t axis, Ints places) {
  std::vector<Ints> offsets = reference::plain_offsets(x.shape());
  for (int64_t& place : places) place = offsets[axis][place];
  offsets[axis] = std::move(places);
  return reference::take(x, std::move(offsets));
}

Tensor compress(const Node& node, const Tensor& given, const Tensor& condition) {
  const auto [x, axis] = along_axis(node, given);
  Ints places = nonzero_places(condition);
  places.erase(std::ranges::lower_bound(places, x.shape()[axis]), places.end());
  return picked_along(x, axis, std::move(places));
}

// Keys that are in the order of the elements, with every NaN last.
int64_t order_key(const Tensor& x, int64_t at) {
  if (!is_float(x.dtype())) return x.dtype() == DType::uint64 ? x.get_int(at) ^ INT64_MIN : x.get_int(at);
  const double value = x.get_double(at);
  const auto bits = std::bit_cast<int64_t>(std::abs(value));
  return std::isnan(value) ? INT64_MAX : value < 0 ? -bits : bits;
}

std::vector<Tensor> unique(const Node& node, const Tensor& x, size_t axis) {
  const int64_t length = x.shape()[axis];
  const int64_t inner = reference::count_between(x.shape(), axis + 1);
  std::map<Ints, Ints> places;  // by the elements of a slice
  for (int64_t at = 0; at < length; ++at) {
    Ints key(x.count() / length);
    for (int64_t i = 0; i < std::ssize(key); ++i)
      key[i] = order_key(x, (i / inner * length + at) * inner + i % inner);
    places[std::move(key)].push_back(at);
  }
  std::vector<Ints> groups;
  groups.reserve(places.size());
  for (auto& [key, group] : places) groups.push_back(std::move(group));
  if (node.int_attr("sorted", 1) == 0) std::ranges::sort(groups);
  Ints firsts;
  Ints inverse(length);
  Ints counts;
  for (const Ints& group : groups) {
    for (const int64_t at : group) inverse[at] = std::ssize(firsts);
    firsts.push_back(group[0]);
    counts.push_back(std::ssize(group));
  }
  return {picked_along(x, axis, firsts), Tensor::list(firsts), Tensor::list(inverse), Tensor::list(counts)};
}

// In float32, as that decides the ties.
struct Box {
  std::array<float, 2> low{};
  std::array<float, 2> high{};

  Box(std::span<const float> given, bool by_centre) {
    for (size_t i = 0; i < 2; ++i) {
      low[i] = by_centre ? given[i] - given[i + 2] / 2 : std::min(given[i], given[i + 2]);
      high[i] = by_centre ? given[i] + given[i + 2] / 2 : std::max(given[i], given[i + 2]);
    }
  }

  float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }

  bool overlaps(const Box& other, float limit) const {
    float common = 1;
    for (size_t i = 0; i < 2; ++i)
      common *= std::max(std::min(high[i], other.high[i]) - std::max(low[i], other.low[i]), 0.0F);
    return common > 0 && common / (area() + other.area() - common) > limit;
  }
};

Tensor non_max_suppression(const Node& node, const std::vector<const Tensor*>& inputs) {
  const Tensor boxes = inputs[0]->cast(DType::float32);
  const Tensor scores = inputs[1]->cast(DType::float32);
  const Shape& shape = scores.shape();
  if (shape.size() != 3 || boxes.shape() != Shape{shape[0], shape[2], 4})
    invalid("its boxes {} and scores {} must be [batch,boxes,4] and [batch,classes,boxes]",
            to_string(boxes.shape()), to_string(shape));
  const auto is_given = [&](size_t input) { return node.has_input(input) && inputs[input]->count() > 0; };
  const int64_t most = is_given(2) ? inputs[2]->get_int(0) : 0;
  const auto limit = static_cast<float>(is_given(3) ? inputs[3]->get_double(0) : 0);
  const double least = is_given(4) ? inputs[4]->get_double(0) : -HUGE_VAL;
  const bool by_centre = node.int_attr("center_point_box", 0) != 0;
  Ints selected;
  for (int64_t list = 0; list < shape[0] * shape[1]; ++list) {
    allow_interruption();
    const std::span<const float> own = scores.values<float>().subspan(list * shape[2], shape[2]);
    Ints order = reference::steps(shape[2], 1);
    std::erase_if(order, [&](int64_t i) { return std::isnan(own[i]) || (is_given(4) && own[i] <= least); });
    std::ranges::stable_sort(order, std::greater(), [&](int64_t i) { return own[i]; });
    std::vector<Box> kept;
    for (auto next = order.begin(); next != order.end() && std::ssize(kept) < most; ++next) {
      const Box box(boxes.values<float>().subspan(4 * (list / shape[1] * shape[2] + *next), 4), by_centre);
      if (std::ranges::any_of(kept, [&](const Box& better) { return box.overlaps(better, limit); })) continue;
      kept.push_back(box);
      selected.insert(selected.end(), {list / shape[1], list % shape[1], *next});
    }
  }
  return Tensor::list(selected).reshaped({std::ssize(selected) / 3, 3});
}

}  // namespace

std::vector<Tensor> select_by_data(const Node& node, const std::vector<const Tensor*>& inputs) {
  if (node.op == "non_zero") return {non_zero(*inputs[0])};
  if (node.op == "compress") return {compress(node, *inputs[0], *inputs[1])};
  if (node.op == "non_max_suppression") return {non_max_suppression(node, inputs)};
  const auto [x, axis] = along_axis(node, *inputs[0]);
  return unique(node, x, axis);
}

}  // namespace vkfuse
