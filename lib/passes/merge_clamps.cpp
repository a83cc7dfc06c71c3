// clamp(clamp(x, lo1, hi1), lo2, hi2) = clamp(x, clamp(lo1, lo2, hi2), clamp(hi1, lo2, hi2))

#include <algorithm>
#include <cmath>

#include "passes/algebra.hpp"
#include "passes/passes.hpp"

namespace vkfuse::passes {
namespace {

// An integer is clamped to bounds that are rounded first, so only whole ones compose as numbers do.
bool composes(const Bounds& bounds, DType dtype) {
  const auto is_exact = [&](double bound) {
    if (is_float(dtype)) return !std::isnan(bound);
    return std::isinf(bound) ||
           (std::abs(bound) < 0x1p53 && Tensor::scalar(dtype, bound).get_double(0) == bound);
  };
  return is_exact(bounds.low) && is_exact(bounds.high);
}

void merge_clamp(Editor& editor, const Node& node) {
  const Node* inner = node.op == "clamp" ? editor.producer(node.inputs[0], "clamp") : nullptr;
  if (!inner) return;
  if (editor.is_shared(node.inputs[0])) {
    return editor.refuse(node, "not merged with the clamp before it, whose result is needed elsewhere");
  }
  const Bounds first = bounds_of(*inner);
  const Bounds second = bounds_of(node);
  const DType dtype = editor.type(node.inputs[0]).dtype;
  if (!composes(first, dtype) || !composes(second, dtype)) {
    return editor.refuse(node, "not merged with the clamp before it: a bound is not a number of its type");
  }
  const double low = std::clamp(first.low, second.low, second.high);
  const double high = std::clamp(first.high, second.low, second.high);
  Attrs attrs;
  if (low != Bounds{}.low) attrs["min"] = low;
  if (high != Bounds{}.high) attrs["max"] = high;
  editor.replace(node, editor.build().add("clamp", {inner->inputs[0]}, attrs),
                 "merged with the clamp before it");
}

}  // namespace

void merge_clamps(Editor& editor) { editor.sweep(merge_clamp); }

}  // namespace vkfuse::passes
