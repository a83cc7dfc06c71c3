#include <algorithm>
#include <array>

#include "graph/geometry.hpp"
#include "reference/elements.hpp"
#include "reference/kernels.hpp"
#include "reference/product.hpp"

namespace vkfuse::reference {
namespace {

// Along one axis, the taps of a window that lie inside the input.
struct Reach {
  int64_t count = 1;
  int64_t first_tap = 0;
  int64_t tap_step = 0;
  int64_t first_input = 0;
  int64_t input_step = 0;
};

Reach forward_reach(const Window& window, size_t axis, int64_t at) {
  const int64_t start = at * window.stride[axis] - window.pad_begin[axis];
  const int64_t dilation = window.dilation[axis];
  const int64_t first = start < 0 ? ceil_div(-start, dilation) : 0;
  const int64_t end = std::min(window.kernel[axis], ceil_div(window.input[axis] - start, dilation));
  return {end - first, first, 1, start + first * dilation, dilation};
}

// The taps that add to an output of conv_transpose are evenly spaced too, so the first two give them all.
Reach transposed_reach(const Window& window, size_t axis, int64_t at) {
  Reach reach{0};
  for (int64_t tap = 0; tap < window.kernel[axis]; ++tap) {
    const int64_t scaled = at + window.pad_begin[axis] - tap * window.dilation[axis];
    const int64_t input = scaled / window.stride[axis];
    if (scaled < 0 || scaled % window.stride[axis] != 0 || input >= window.input[axis]) continue;
    if (++reach.count == 1) reach = {1, tap, 0, input, 0};
    if (reach.count == 2)
      reach = {2, reach.first_tap, tap - reach.first_tap, reach.first_input, input - reach.first_input};
  }
  return reach;
}

// The window of one output: flat positions in the kernel and in a plane of the input.
class Footprint {
 public:
  Footprint(const Window& window, int64_t position, bool transposed = false) {
    int64_t kernel_stride = 1;
    int64_t input_stride = 1;
    for (size_t axis = window.input.size(); axis-- > 0; position /= window.output[axis]) {
      const Reach reach =
          (transposed ? transposed_reach : forward_reach)(window, axis, position % window.output[axis]);
      axes_[axes_.size() - window.input.size() + axis] = {
          reach.count, reach.first_tap * kernel_stride, reach.tap_step * kernel_stride,
          reach.first_input * input_stride, reach.input_step * input_stride};
      kernel_stride *= window.kernel[axis];
      input_stride *= window.input[axis];
    }
  }

  // Calls `visit(tap, input)` in row-major order.
  template <typename Visit>
  void for_each(const Visit& visit) const {
    const auto& [z, y, x] = axes_;
    for (int64_t k = 0; k < z.count; ++k) {
      for (int64_t j = 0; j < y.count; ++j) {
        const int64_t tap = z.first_tap + k * z.tap_step + y.first_tap + j * y.tap_step + x.first_tap;
        const int64_t input =
            z.first_input + k * z.input_step + y.first_input + j * y.input_step + x.first_input;
        for (int64_t i = 0; i < x.count; ++i) visit(tap + i * x.tap_step, input + i * x.input_step);
      }
    }
  }

 private:
  std::array<Reach, 3> axes_;
};

// Calls `pool(output index, position in its plane, plane)` with each plane of the input as doubles.
void for_each_output(const NodeView& view, const Window& window,
                     const std::function<void(int64_t, int64_t, std::span<const double>)>& pool) {
  const int64_t inputs = element_count(window.input);
  const int64_t outputs = element_count(window.output);
  for_ranges(count_between(view.shape(0), 0, 2), 4 * inputs, [&](int64_t begin, int64_t end) {
    std::vector<double> plane(inputs);
    for (int64_t index = begin; index < end; ++index) {
      load(view.value(0), index * inputs, plane);
      for (int64_t position = 0; position < outputs; ++position)
        pool(index * outputs + position, position, plane);
    }
  });
}

// The taps of a window that lie in the input or its padding. One that ceil_mode adds may reach beyond both.
double padded_taps(const Window& window, int64_t position) {
  double taps = 1;
  for (size_t axis = window.input.size(); axis-- > 0; position /= window.output[axis]) {
    const int64_t room = window.pad_begin[axis] + window.input[axis] + window.pad_end[axis] -
                         position % window.output[axis] * window.stride[axis];
    taps *= static_cast<double>(std::min(window.kernel[axis], ceil_div(room, window.dilation[axis])));
  }
  return taps;
}

// The weights of conv_transpose, [input channel, output channel of its group, taps], in the order of conv.
Tensor as_forward_weights(const Tensor& weights, int64_t groups) {
  const Shape& shape = weights.shape();
  return permute(weights.reshaped({groups, shape[0] / groups, shape[1], count_between(shape, 2)}),
                 {0, 2, 1, 3});
}

}  // namespace

// For each image and group, the weights times a matrix that has the window of each output as a column.
Results convolve(const NodeView& view, const TensorType& result) {
  const Window window = window_of(view);
  const bool transposed = view.node().op == "conv_transpose";
  const Tensor weights = transposed ? as_forward_weights(view.value(1), window.groups) : view.value(1);
  const Tensor& input = view.value(0);
  const int64_t channels = input.shape()[1] / window.groups;
  const int64_t filters = result.shape[1] / window.groups;
  const int64_t taps = element_count(window.kernel);
  const int64_t plane = element_count(window.input);
  const int64_t positions = element_count(window.output);
  const auto filter_of = [&](int64_t batch, int64_t row) { return batch % window.groups * filters + row; };
  Tensor output(result);
  Product product{result.shape[0] * window.groups, filters, positions, channels * taps};
  product.left_row = [&](int64_t batch, int64_t row, std::span<double> values) {
    load(weights, filter_of(batch, row) * product.depth, values);
  };
  product.right_panel = [&](int64_t batch, int64_t first_position, const Panel& panel) {
    Ints offsets(taps * panel.columns, kOutside);
    for (int64_t column = 0; column < panel.columns; ++column) {
      Footprint(window, first_position + column, transposed).for_each([&](int64_t tap, int64_t at) {
        offsets[tap * panel.columns + column] = at;
      });
    }
    for (int64_t k = 0; k < panel.depth(); ++k) {
      load_at(input, (batch * channels + k / taps) * plane,
              std::span(offsets).subspan(k % taps * panel.columns), panel.row(k));
    }
  };
  product.write = [&](int64_t batch, int64_t row, int64_t position, std::span<double> sums) {
    const double bias = view.node().has_input(2) ? view.value(2).get_double(filter_of(batch, row)) : 0;
    for (double& sum : sums) sum += bias;
    store(output, (batch * filters + row) * positions + position, sums);
  };
  multiply(product);
  return {output};
}

// A window that holds only padding gives minus infinity.
Results max_pool(const NodeView& view, const TensorType& result) {
  const Window window = window_of(view);
  Tensor values(result);
  for_each_output(view, window, [&](int64_t index, int64_t position, std::span<const double> plane) {
    double most = -kInfinity;
    Footprint(window, position).for_each([&](int64_t /*tap*/, int64_t at) {
      most = larger(plane[at], most);
    });
    values.set_double(index, most);
  });
  return {values};
}

Results average_pool(const NodeView& view, const TensorType& result) {
  const Window window = window_of(view);
  const bool count_padding = view.node().int_attr("count_include_pad", 0) != 0;
  Tensor output(result);
  for_each_output(view, window, [&](int64_t index, int64_t position, std::span<const double> plane) {
    double sum = 0;
    double count = 0;
    Footprint(window, position).for_each([&](int64_t /*tap*/, int64_t at) {
      sum += plane[at];
      ++count;
    });
    output.set_double(index, sum / std::max(count_padding ? padded_taps(window, position) : count, 1.0));
  });
  return {output};
}

}  // namespace vkfuse::reference
