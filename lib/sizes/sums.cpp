// The rules of products and reductions.

#include <cmath>
#include <numeric>

#include "base/text.hpp"
#include "graph/geometry.hpp"
#include "sizes/tracer.hpp"

namespace vkfuse::sizes {
namespace {

// Whether the spare elements of its last axis are zero, as in a softmax. A row in which they are not is NaN
// all through, and so is its product in any case.
bool ends_in_zeros(Tracer& tracer, const std::string& value) {
  const Node* node = tracer.producer(value);
  if (!node) return false;
  if (node->op == "softmax") return reduced_axes(tracer.view(*node))[0] + 1 == tracer.dims(value).size();
  if (is_among(node->op, {"identity", "dropout"}) ||
      (node->op == "copy" && !node->has_attr("shape") && is_float(tracer.dtype(value))))
    return node->outputs[0] == value && ends_in_zeros(tracer, node->inputs[0]);
  if (node->op == "reshape") {
    const Sizes& from = tracer.dims(node->inputs[0]);
    return !from.empty() && from.back() == tracer.dims(value).back() &&
           ends_in_zeros(tracer, node->inputs[0]);
  }
  const Node* test = node->op == "where" ? tracer.producer(node->inputs[0]) : nullptr;
  return test && test->op == "is_nan" && test->inputs[0] == node->inputs[2] &&
         tracer.elements(node->inputs[1]) == Sizes{0} && ends_in_zeros(tracer, node->inputs[2]);
}

// Both operands need zeros, since zero times a spare NaN is NaN.
void mask_factors(Tracer& tracer, Node& node, size_t left_axis, size_t right_axis) {
  const Sizes left = tracer.dims(node.inputs[0]);
  tracer.require_equal(left[left_axis], tracer.dims(node.inputs[1])[right_axis]);
  if (!left[left_axis].varies() && !tracer.dims(node.inputs[1])[right_axis].varies()) return;
  if (left_axis + 1 != left.size() || !ends_in_zeros(tracer, node.inputs[0]))
    node.inputs[0] = tracer.masked(node.inputs[0], {left_axis}, 0);
  node.inputs[1] = tracer.masked(node.inputs[1], {right_axis}, 0);
}

bool trace_mat_mul(Tracer& tracer, Node node) {
  const Sizes a = tracer.dims(node.inputs[0]);
  const Sizes b = tracer.dims(node.inputs[1]);
  if (a.empty() || b.empty()) return false;
  mask_factors(tracer, node, a.size() - 1, b.size() - std::min<size_t>(b.size(), 2));
  const auto batch_of = [](const Sizes& dims) {
    return Sizes(dims.begin(), dims.end() - std::min<ptrdiff_t>(std::ssize(dims), 2));
  };
  Sizes dims = tracer.broadcast(batch_of(a), batch_of(b));
  if (a.size() > 1) dims.push_back(a[a.size() - 2]);
  if (b.size() > 1) dims.push_back(b.back());
  tracer.emit(node, dims);
  return true;
}

bool trace_gemm(Tracer& tracer, Node node) {
  const Sizes a = tracer.dims(node.inputs[0]);
  const Sizes b = tracer.dims(node.inputs[1]);
  if (a.size() != 2 || b.size() != 2) return false;
  const size_t rows = node.int_attr("transA", 0) != 0 ? 1 : 0;
  const size_t columns = node.int_attr("transB", 0) != 0 ? 0 : 1;
  mask_factors(tracer, node, 1 - rows, 1 - columns);
  const Sizes dims{a[rows], b[columns]};
  if (node.has_input(2) && tracer.broadcast(dims, tracer.dims(node.inputs[2])) != dims) return false;
  tracer.emit(node, dims);
  return true;
}

bool trace_einsum(Tracer& tracer, Node node) {
  const EinsumLabels labels = einsum_labels(tracer.view(node));
  std::map<char, Size> sizes;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const Sizes dims = tracer.dims(node.inputs[i]);
    std::vector<size_t> summed;
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      const char label = labels.inputs[i][axis];
      tracer.require_equal(dims[axis], dims[labels.inputs[i].find(label)]);
      Size& size = sizes.try_emplace(label, 1).first->second;
      size = tracer.broadcast({size}, {dims[axis]})[0];
      if (labels.output.find(label) == std::string::npos && dims[axis].varies()) summed.push_back(axis);
    }
    // A third factor might meet the zeros before their sum does, and turn them into NaN by an infinity.
    for (const size_t axis : summed) tracer.pin({node.inputs.size() > 2 ? dims[axis] : 0});
    if (!summed.empty()) node.inputs[i] = tracer.masked(node.inputs[i], summed, 0);
  }
  Sizes dims;
  for (const char label : labels.output) dims.push_back(sizes.at(label));
  tracer.emit(node, dims);
  return true;
}

// What leaves a result as it is. Narrow integers and bools have no such number that a double would give them.
std::optional<double> neutral_of(const Node& node, DType dtype) {
  if (is_among(node.op, {"reduce_sum", "reduce_l1", "reduce_l2", "reduce_log_sum", "reduce_sum_square",
                         "global_lp_pool"}))
    return 0;
  if (node.op == "reduce_prod") return 1;
  if (is_among(node.op, {"reduce_mean", "global_average_pool"}))
    return dtype == DType::float32 ? std::optional(0.0) : std::nullopt;
  if ((!is_float(dtype) && dtype != DType::int32 && dtype != DType::int64) ||
      node.int_attr("select_last_index", 0) != 0)
    return std::nullopt;
  return is_among(node.op, {"reduce_min", "arg_min"}) ? HUGE_VAL : -HUGE_VAL;
}

void trace_reduction(Tracer& tracer, Node node, const std::vector<size_t>& axes, bool keeps_shape) {
  const Sizes from = tracer.dims(node.inputs[0]);
  Sizes reduced;
  Sizes dims = from;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    reduced.push_back(from[*axis]);
    if (keeps_shape) continue;
    dims[*axis] = 1;
    if (node.int_attr("keepdims", 1) == 0) dims.erase(dims.begin() + static_cast<ptrdiff_t>(*axis));
  }
  const std::optional<double> neutral = neutral_of(node, tracer.dtype(node.inputs[0]));
  if (!neutral) tracer.pin(reduced);
  if (!any_varies(reduced)) return tracer.emit(node, dims);
  const Size count = product(reduced);
  tracer.require_at_least(count, 1);
  node.inputs[0] = tracer.masked(node.inputs[0], axes, neutral.value_or(0));
  if (!is_among(node.op, {"reduce_mean", "global_average_pool"})) return tracer.emit(node, dims);
  const auto room = static_cast<double>(tracer.capacity(count));
  const std::string share =
      tracer.table("share " + count.text(), DType::float32, {}, [=](const Point& point, Tensor& factor) {
        factor.set_double(0, room / static_cast<double>(count.at(point)));
      });
  tracer.finish(node, tracer.add("mul", {tracer.add(node.op, node.inputs, dims, node.attrs), share}, dims));
}

}  // namespace

bool trace_sum(Tracer& tracer, const Node& node) {
  const std::string& op = node.op;
  if (op == "mat_mul") return trace_mat_mul(tracer, node);
  if (op == "gemm") return trace_gemm(tracer, node);
  if (op == "einsum") return trace_einsum(tracer, node);
  const bool keeps_shape = is_among(op, {"softmax", "log_softmax", "hardmax"});
  if (op.starts_with("global_") && tracer.dims(node.inputs[0]).size() > 2) {
    std::vector<size_t> plane(tracer.dims(node.inputs[0]).size() - 2);
    std::iota(plane.begin(), plane.end(), 2);
    trace_reduction(tracer, node, plane, false);
  } else if (keeps_shape || has_trait(node, trait::kReduces | trait::kFindsIndex)) {
    trace_reduction(tracer, node, reduced_axes(tracer.view(node)), keeps_shape);
  } else {
    return false;
  }
  return true;
}

}  // namespace vkfuse::sizes
