#include <algorithm>
#include <array>
#include <cstring>

#include "base/error.hpp"
#include "reference/elements.hpp"
#include "reference/kernels.hpp"

namespace vkfuse::reference {
namespace {

Tensor attribute_values(const Node& node) {
  Tensor values({DType::float64, {2}});
  int64_t next = 0;
  for (const AttrSchema& attr : schema_of(node.op).attrs) {
    if (attr.type == AttrType::string) {
      const auto chosen = std::find(attr.choices.begin(), attr.choices.end(), choice_of(node, attr.name));
      values.set_int(next++, chosen - attr.choices.begin());
    } else {
      values.set_double(next++, node.float_attr(attr.name, attr.fallback));
    }
  }
  return values;
}

template <typename Number>
Tensor apply(Number (*formula)(const FormulaOperands<Number>&), const NodeView& view,
             const TensorType& type) {
  std::array<Number, 2> attrs{};
  load(attribute_values(view.node()), 0, attrs);
  const Tensor x = broadcast_to(view.value(0), type.shape);
  const Tensor y = view.node().has_input(1) ? broadcast_to(view.value(1), type.shape) : x;
  Tensor result(type);
  constexpr int64_t kCost = 4;
  for_ranges(result.count(), kCost, [&](int64_t begin, int64_t end) {
    std::vector<Number> xs(end - begin);
    std::vector<Number> ys(end - begin);
    load(x, begin, xs);
    load(y, begin, ys);
    for (size_t i = 0; i < xs.size(); ++i) xs[i] = formula({xs[i], ys[i], attrs[0], attrs[1]});
    store(result, begin, xs);
  });
  return result;
}

}  // namespace

Results elementwise(const NodeView& view, const TensorType& result) {
  const Formula& formula = schema_of(view.node().op).formula;
  return {is_float(view.dtype(0)) ? apply(formula.of_floats, view, result)
                                  : apply(formula.of_integers, view, result)};
}

Results copy(const NodeView& view, const TensorType& result) {
  return {broadcast_to(view.value(0).cast(result.dtype), result.shape)};
}

Results where(const NodeView& view, const TensorType& result) {
  const Tensor condition = broadcast_to(view.value(0), result.shape);
  const Tensor chosen = broadcast_to(view.value(1), result.shape);
  const Tensor other = broadcast_to(view.value(2), result.shape);
  const size_t size = size_of(result.dtype);
  Tensor output(result);
  size_t at = 0;
  for (const uint8_t holds : condition.values<uint8_t>()) {
    std::memcpy(&output.writable_bytes()[at], &(holds != 0 ? chosen : other).bytes()[at], size);
    at += size;
  }
  return {output};
}

}  // namespace vkfuse::reference
