#include <algorithm>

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

// Scales one head's scores, adds the mask that starts at `mask_offset`, and takes the softmax of each row.
// A query whose keys are all masked gets zeros.
void weigh_scores(const NodeView& view, int64_t mask_offset, Tensor& scores) {
  const double scale = view.node().float_attr("scale", 1);
  const int64_t keys = scores.shape()[1];
  const Tensor* mask = view.known(3);
  const Shape shape = broadcast_shapes(mask ? mask->shape() : Shape{}, {1, 1});
  const int64_t row_stride = shape[shape.size() - 2] == 1 ? 0 : shape.back();
  for_ranges(scores.shape()[0], keys, [&](int64_t begin, int64_t end) {
    std::vector<double> bias(keys);
    for (int64_t query = begin; query < end; ++query) {
      if (mask) load(*mask, mask_offset + query * row_stride, bias, shape.back() == 1 ? 0 : 1);
      const std::span<double> row = scores.writable_values<double>().subspan(query * keys, keys);
      for (int64_t key = 0; key < keys; ++key) row[key] = row[key] * scale + bias[key];
      if (std::all_of(row.begin(), row.end(), [](double score) { return score == -kInfinity; })) {
        std::fill(row.begin(), row.end(), 0);
      } else {
        softmax_in_place(row);
      }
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
  const Ints masks = matrix_offsets(view.node().has_input(3) ? view.shape(3) : Shape{}, result.shape);
  Tensor output(result);
  Tensor scores({DType::float64, {queries, keys}});
  for (int64_t head = 0; head < std::ssize(masks); ++head) {
    multiply({1, queries, keys, size, row_reader(view.value(0), {head * queries * size}),
              panel_reader(view.value(1), {head * keys * size}, 1, size), writer(scores, queries)});
    weigh_scores(view, masks[head], scores);
    multiply({1, queries, width, keys, row_reader(scores, {0}),
              panel_reader(view.value(2), {head * keys * width}, width, 1),
              writer(output, queries, head * queries * width)});
  }
  return {output};
}

}  // namespace vkfuse::reference
