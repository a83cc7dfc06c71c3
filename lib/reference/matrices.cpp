#include <algorithm>

#include "graph/geometry.hpp"
#include "reference/elements.hpp"
#include "reference/kernels.hpp"
#include "reference/product.hpp"

namespace vkfuse::reference {
namespace {

// For each matrix of `result`, the offset of the matrix of `operand` that broadcasts to it.
Ints matrix_offsets(Shape operand, Shape result) {
  operand.insert(operand.begin(), result.size() - operand.size(), 1);
  const int64_t matrix = count_between(operand, operand.size() - 2);
  operand.resize(operand.size() - 2);
  result.resize(operand.size());
  return broadcast_to(Tensor::list(steps(element_count(operand), matrix)).reshaped(operand), result)
      .to_ints();
}

void multiply_integers(const NodeView& view, const Ints& lefts, const Ints& rights, Tensor& output) {
  const int64_t columns = output.shape().back();
  const int64_t rows = output.shape()[output.shape().size() - 2];
  const int64_t depth = view.shape(0).back();
  for_ranges(output.count(), depth, [&](int64_t begin, int64_t end) {
    Ints left(depth);
    Ints right(depth);
    for (int64_t at = begin; at < end; ++at) {
      const int64_t batch = at / columns / rows;
      load(view.value(0), lefts[batch] + at / columns % rows * depth, left);
      load(view.value(1), rights[batch] + at % columns, right, columns);
      int64_t sum = 0;
      for (int64_t k = 0; k < depth; ++k) sum = plus(sum, times(left[k], right[k]));
      output.set_int(at, sum);
    }
  });
}

// The rows of matrices that start at `offsets`.
Product::RowReader row_reader(const Tensor& tensor, Ints offsets) {
  return [&tensor, offsets = std::move(offsets)](int64_t batch, int64_t row, std::span<double> values) {
    load(tensor, offsets[batch] + row * std::ssize(values), values);
  };
}

Product::PanelReader panel_reader(const Tensor& tensor, Ints offsets, int64_t row_stride,
                                  int64_t column_stride) {
  return [=, &tensor, offsets = std::move(offsets)](int64_t batch, int64_t column, const Panel& panel) {
    for (int64_t k = 0; k < panel.depth(); ++k) {
      load(tensor, offsets[batch] + k * row_stride + column * column_stride, panel.row(k), column_stride);
    }
  };
}

// Into matrices of `rows` rows that follow each other from element `first`.
Product::Writer writer(Tensor& output, int64_t rows, int64_t first = 0) {
  return [&output, rows, first](int64_t batch, int64_t row, int64_t column, std::span<double> sums) {
    store(output, first + (batch * rows + row) * output.shape().back() + column, sums);
  };
}

// One query's row of an operand that broadcasts to the scores, or `absent` throughout.
class MaskRows {
 public:
  MaskRows(const NodeView& view, size_t input, const Shape& result, double absent)
      : mask_(view.known(input) ? view.value(input) : Tensor::scalar(DType::float32, absent)),
        shape_(broadcast_shapes(mask_.shape(), {1, 1})),
        offsets_(matrix_offsets(shape_, result)) {}

  void read(int64_t head, int64_t query, std::span<double> row) const {
    const int64_t row_stride = shape_[shape_.size() - 2] == 1 ? 0 : shape_.back();
    load(mask_, offsets_[head] + query * row_stride, row, shape_.back() == 1 ? 0 : 1);
  }

 private:
  Tensor mask_;
  Shape shape_;
  Ints offsets_;
};

// Scales and masks one head's scores, and takes the softmax of each row. Scores and weights are rounded as
// the results of separate ops are, since that decides whether a large mask swallows a score.
void weigh_scores(const NodeView& view, const MaskRows& masks, const MaskRows& kept, int64_t head,
                  Tensor& scores) {
  const double scale = view.node().float_attr("scale", 1);
  const ZeroRows zero_rows = zero_rows_of(view.node());
  const DType dtype = view.dtype(0);
  const int64_t keys = scores.shape()[1];
  for_ranges(scores.shape()[0], keys, [&](int64_t begin, int64_t end) {
    std::vector<double> bias(keys);
    std::vector<double> counts(keys);
    for (int64_t query = begin; query < end; ++query) {
      masks.read(head, query, bias);
      kept.read(head, query, counts);
      const std::span<double> row = scores.writable_values<double>().subspan(query * keys, keys);
      for (int64_t key = 0; key < keys; ++key)
        row[key] = as_computed(dtype, (counts[key] != 0 ? row[key] * scale : 0) + bias[key]);
      const bool masked = std::ranges::all_of(row, [](double score) { return score == -kInfinity; });
      softmax_in_place(row);
      const bool zeroes = zero_rows == ZeroRows::undefined || (zero_rows == ZeroRows::masked && masked);
      for (double& weight : row) weight = zeroes && std::isnan(weight) ? 0 : as_computed(dtype, weight);
    }
  });
}

}  // namespace

Results mat_mul(const NodeView& view, const TensorType& result) {
  const Ints lefts = matrix_offsets(view.shape(0), result.shape);
  const Ints rights = matrix_offsets(view.shape(1), result.shape);
  Tensor output(result);
  if (is_float(result.dtype)) {
    // Matrices that all meet the same one are one tall matrix, for which that is read once.
    const int64_t batches = rights.back() == 0 ? 1 : std::ssize(rights);
    const int64_t rows = result.count() / result.shape.back() / batches;
    multiply({batches, rows, result.shape.back(), view.shape(0).back(), row_reader(view.value(0), lefts),
              panel_reader(view.value(1), rights, result.shape.back(), 1), writer(output, rows)});
  } else {
    multiply_integers(view, lefts, rights, output);
  }
  return {output};
}

// A head at a time, since the scores of all may not fit in memory.
Results attention(const NodeView& view, const TensorType& result) {
  const int64_t queries = view.shape(0)[2];
  const int64_t size = view.shape(0)[3];
  const int64_t keys = view.shape(1)[2];
  const int64_t width = result.shape[3];
  const MaskRows masks(view, kAttentionMask, result.shape, 0);
  const MaskRows kept(view, kAttentionKept, result.shape, 1);
  Tensor output(result);
  Tensor scores({DType::float64, {queries, keys}});
  for (int64_t head = 0; head < result.shape[0] * result.shape[1]; ++head) {
    multiply({1, queries, keys, size, row_reader(view.value(0), {head * queries * size}),
              panel_reader(view.value(1), {head * keys * size}, 1, size), writer(scores, queries)});
    weigh_scores(view, masks, kept, head, scores);
    multiply({1, queries, width, keys, row_reader(scores, {0}),
              panel_reader(view.value(2), {head * keys * width}, width, 1),
              writer(output, queries, head * queries * width)});
  }
  return {output};
}

}  // namespace vkfuse::reference
