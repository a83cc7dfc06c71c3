#include <algorithm>
#include <numeric>
#include <utility>

#include "graph/geometry.hpp"
#include "reference/elements.hpp"
#include "reference/kernels.hpp"

// Ops that work along axes. Those axes are moved to the end, so that each result comes from one row.
namespace vkfuse::reference {
namespace {

class Rows {
 public:
  explicit Rows(const NodeView& view) {
    const std::vector<size_t> axes = reduced_axes(view);
    for (size_t axis = 0; axis < view.rank(0); ++axis) {
      if (!std::binary_search(axes.begin(), axes.end(), axis)) order_.push_back(axis);
    }
    const size_t kept = order_.size();
    order_.insert(order_.end(), axes.begin(), axes.end());
    data_ = permute(view.value(0), order_);
    count_ = count_between(data_.shape(), 0, kept);
    length_ = count_between(data_.shape(), kept);
  }

  // Calls `visit(index, row)` on all cores, with a copy of each row.
  template <typename Number>
  void for_each(const std::function<void(int64_t, std::span<Number>)>& visit) const {
    for_ranges(count_, length_, [&](int64_t begin, int64_t end) {
      std::vector<Number> row(length_);
      for (int64_t index = begin; index < end; ++index) {
        load(data_, index * length_, row);
        visit(index, row);
      }
    });
  }

  // The input with each row changed in place by `change(index, row)`.
  template <typename Number>
  Tensor map(const std::function<void(int64_t, std::span<Number>)>& change) const {
    Tensor output(data_.type());
    for_each<Number>([&](int64_t index, std::span<Number> row) {
      change(index, row);
      store(output, index * length_, row);
    });
    return restore(output, data_.shape().back());
  }

  // Moves the axes of `rows` back. Its last axis has `last_size` elements, and the others are the input's.
  Tensor restore(const Tensor& rows, int64_t last_size) const {
    Shape shape = data_.shape();
    shape.back() = last_size;
    std::vector<size_t> inverse(order_.size());
    for (size_t axis = 0; axis < order_.size(); ++axis) inverse[order_[axis]] = axis;
    return permute(rows.reshaped(shape), inverse);
  }

 private:
  std::vector<size_t> order_;
  Tensor data_;
  int64_t count_ = 0;
  int64_t length_ = 0;
};

// NaN ranks above every number.
template <typename Number>
bool ranks_above(Number a, Number b) {
  return a > b || (std::isnan(a) && !std::isnan(b));
}

template <typename Number>
std::pair<Combine<Number>, double> reduction_rule(std::string_view op, DType dtype) {
  if (op == "reduce_max") return {Combine<Number>(larger), lowest_of(dtype)};
  if (op == "reduce_min") return {Combine<Number>(smaller), highest_of(dtype)};
  if (op == "reduce_prod") return {Combine<Number>(times), 1};
  return {Combine<Number>(plus), 0};
}

template <typename Number>
Tensor reduce_rows(const NodeView& view, const TensorType& result) {
  const auto rule = reduction_rule<Number>(view.node().op, result.dtype);
  const bool is_mean = view.node().op == "reduce_mean";
  Number start = 0;
  load(Tensor::scalar(result.dtype, rule.second), 0, std::span(&start, 1));
  Tensor output(result);
  Rows(view).for_each<Number>([&](int64_t index, std::span<Number> row) {
    Number total = std::accumulate(row.begin(), row.end(), start, rule.first);
    if (is_mean && (is_float(result.dtype) || !row.empty())) total /= static_cast<Number>(row.size());
    store(output, index, std::span(&total, 1));
  });
  return output;
}

// As in NumPy, a NaN is both the maximum and the minimum.
template <typename Number>
Tensor find_extremes(const NodeView& view, const TensorType& result) {
  const bool largest = view.node().op == "arg_max";
  const bool last = view.node().int_attr("select_last_index", 0) != 0;
  const auto beats = [&](Number a, Number b) {
    return (largest ? a > b : a < b) || (std::isnan(a) && !std::isnan(b));
  };
  Tensor output(result);
  Rows(view).for_each<Number>([&](int64_t index, std::span<Number> row) {
    int64_t best = 0;
    for (int64_t i = 1; i < std::ssize(row); ++i) {
      if (last ? !beats(row[best], row[i]) : beats(row[i], row[best])) best = i;
    }
    output.set_int(index, best);
  });
  return output;
}

template <typename Number>
Tensor running(const NodeView& view, Number (*step)(const FormulaOperands<Number>&)) {
  const bool exclusive = view.node().int_attr("exclusive", 0) != 0;
  const bool reverse = view.node().int_attr("reverse", 0) != 0;
  return Rows(view).map<Number>([&](int64_t /*index*/, std::span<Number> row) {
    auto total = static_cast<Number>(scan_step(view.node()).second);
    for (size_t i = 0; i < row.size(); ++i) {
      Number& value = row[reverse ? row.size() - 1 - i : i];
      const Number before = std::exchange(total, step({total, value}));
      value = exclusive ? before : total;
    }
  });
}

// Of equal elements, the first comes first.
template <typename Number>
Results select_top(const NodeView& view, const TensorType& result) {
  const bool largest = view.node().int_attr("largest", 1) != 0;
  const int64_t k = view.value(1).get_int(0);
  const Rows rows(view);
  Tensor indices(result);
  rows.for_each<Number>([&](int64_t index, std::span<Number> row) {
    Ints order = steps(std::ssize(row), 1);
    std::partial_sort(order.begin(), order.begin() + k, order.end(), [&](int64_t a, int64_t b) {
      if (ranks_above(row[a], row[b])) return largest;
      return ranks_above(row[b], row[a]) ? !largest : a < b;
    });
    store(indices, index * k, std::span(order).first(k));
  });
  return {rows.restore(indices, k)};
}

}  // namespace

Results reduce(const NodeView& view, const TensorType& result) {
  return {is_float(result.dtype) ? reduce_rows<double>(view, result) : reduce_rows<int64_t>(view, result)};
}

Results arg_extreme(const NodeView& view, const TensorType& result) {
  return {is_float(view.dtype(0)) ? find_extremes<double>(view, result)
                                  : find_extremes<int64_t>(view, result)};
}

Results softmax(const NodeView& view, const TensorType& /*result*/) {
  const bool logarithm = view.node().op == "log_softmax";
  return {Rows(view).map<double>(
      [&](int64_t /*index*/, std::span<double> row) { softmax_in_place(row, logarithm); })};
}

// The axes are the last ones, so rows lie in the order of the result.
Results normalize(const NodeView& view, const TensorType& result) {
  const bool centre = view.node().op == "layer_normalization";
  const double epsilon = view.node().float_attr("epsilon", kDefaultEpsilon);
  const auto parameter = [&](size_t input, double fallback) {
    return broadcast_to(view.known(input) ? view.value(input) : Tensor::scalar(result.dtype, fallback),
                        result.shape);
  };
  const Tensor scale = parameter(1, 1);
  const Tensor bias = parameter(2, 0);
  return {Rows(view).map<double>([&](int64_t index, std::span<double> row) {
    const auto length = static_cast<double>(row.size());
    const double mean = centre ? std::accumulate(row.begin(), row.end(), 0.0) / length : 0;
    for (double& value : row) value -= mean;
    double squares = 0;
    for (const double value : row) squares += as_computed(result.dtype, value * value);
    const double deviation = std::sqrt(squares / length + epsilon);
    int64_t at = index * std::ssize(row);
    for (double& value : row) {
      value = value / deviation * scale.get_double(at) + bias.get_double(at);
      ++at;
    }
  })};
}

Results scan(const NodeView& view, const TensorType& result) {
  const Formula& step = schema_of(scan_step(view.node()).first).formula;
  return {is_float(result.dtype) ? running(view, step.of_floats) : running(view, step.of_integers)};
}

Results arg_top_k(const NodeView& view, const TensorType& result) {
  return is_float(view.dtype(0)) ? select_top<double>(view, result) : select_top<int64_t>(view, result);
}

}  // namespace vkfuse::reference
