#include <algorithm>
#include <numeric>

#include "graph/geometry.hpp"
#include "graph/resampling.hpp"
#include "reference/elements.hpp"
#include "reference/kernels.hpp"

namespace vkfuse::reference {
namespace {

Tensor pick_along(const Tensor& input, size_t axis, const Ints& indices) {
  std::vector<Ints> offsets = plain_offsets(input.shape());
  const int64_t stride = count_between(input.shape(), axis + 1);
  offsets[axis] = indices;
  for (int64_t& offset : offsets[axis]) offset *= stride;
  return take(input, std::move(offsets));
}

// The result is float64, so that it is rounded only after the last axis.
Tensor filter_along(const Tensor& input, size_t axis, const ResizeAxis& filter) {
  Shape shape = input.shape();
  const int64_t input_size = shape[axis];
  const int64_t output_size = shape[axis] = std::ssize(filter.index) / filter.taps;
  const int64_t inner = count_between(shape, axis + 1);
  Tensor output({DType::float64, shape});
  for_ranges(output.count() / inner, inner * filter.taps, [&](int64_t begin, int64_t end) {
    std::vector<double> source(inner);
    for (int64_t row = begin; row < end; ++row) {
      const std::span<double> sums = output.writable_values<double>().subspan(row * inner, inner);
      const int64_t first_tap = row % output_size * filter.taps;
      for (int64_t tap = first_tap; tap < first_tap + filter.taps; ++tap) {
        load(input, (row / output_size * input_size + filter.index[tap]) * inner, source);
        for (int64_t i = 0; i < inner; ++i) sums[i] += filter.weight[tap] * source[i];
      }
    }
  });
  return output;
}

struct Sample {
  int64_t offset;
  double weight;
};

// Turns the coordinates of a grid, which run from -1 to 1, into weighted positions, as PyTorch does.
class GridSampler {
 public:
  explicit GridSampler(const NodeView& view)
      : mode_(choice_of(view.node(), "mode")),
        padding_(choice_of(view.node(), "padding_mode")),
        align_corners_(view.node().int_attr("align_corners", 0) != 0),
        dtype_(view.dtype(1)) {}

  // Refines each of `samples` by one more axis. Those outside the input are dropped.
  std::vector<Sample> refine(const std::vector<Sample>& samples, double coordinate, int64_t size) const {
    const auto length = static_cast<double>(size);
    std::vector<Sample> refined;
    for (const auto& [position, weight] : taps(from_edge(coordinate, length), length)) {
      if (std::isnan(position) || position < 0 || position >= length) continue;
      for (const Sample& sample : samples) {
        refined.push_back({sample.offset * size + static_cast<int64_t>(position), sample.weight * weight});
      }
    }
    return refined;
  }

 private:
  // From the outer edge of the first pixel, or from its centre if the corners are aligned. Each step is
  // rounded, as in PyTorch and ONNX Runtime, since that decides which pixel is nearest to a point halfway
  // between two.
  double from_edge(double coordinate, double length) const {
    return as_computed(dtype_, as_computed(dtype_, coordinate + 1) * (length - 1 - 2 * edge()) / 2);
  }
  double edge() const { return align_corners_ ? 0 : -0.5; }

  // The pixel position of a distance from the edge.
  double padded(double distance, double length) const {
    if (padding_ == "reflection")
      distance = std::abs(std::remainder(distance, std::max(2 * (length - 1 - 2 * edge()), 1.0)));
    const double x = as_computed(dtype_, distance + edge());
    return padding_ == "zeros" ? x : std::clamp(x, 0.0, length - 1);
  }

  std::vector<std::pair<double, double>> taps(double distance, double length) const {
    if (mode_ == "cubic") {
      constexpr double kCoefficient = -0.75;
      const double x = distance + edge();
      std::vector<std::pair<double, double>> result;
      for (const double step : {-1, 0, 1, 2}) {
        const double position = std::floor(x) + step;
        result.emplace_back(padded(position - edge(), length),
                            cubic_weight(x - std::floor(x) - step, kCoefficient));
      }
      return result;
    }
    const double x = padded(distance, length);
    if (mode_ == "nearest") return {{std::nearbyint(x), 1}};
    const double below = std::floor(x);
    return {{below, 1 - (x - below)}, {below + 1, x - below}};
  }

  std::string mode_;
  std::string padding_;
  bool align_corners_;
  DType dtype_;  // of the grid
};

}  // namespace

Results resize(const NodeView& view, const TensorType& result) {
  const std::vector<ResizeAxis> filters = resize_of(view);
  // The axes that shrink come first, so that no step is larger than both the input and the result.
  std::vector<size_t> order(filters.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_partition(order.begin(), order.end(),
                        [&](size_t axis) { return result.shape[axis] < view.shape(0)[axis]; });
  Tensor value = view.value(0);
  for (const size_t axis : order) {
    if (filters[axis].taps == 1) value = pick_along(value, axis, filters[axis].index);
    if (filters[axis].taps > 1) value = filter_along(value, axis, filters[axis]);
  }
  return {value.cast(result.dtype)};
}

Results grid_sample(const NodeView& view, const TensorType& result) {
  const GridSampler sampler(view);
  const Shape& shape = view.shape(0);
  const int64_t axes = std::ssize(shape) - 2;
  const int64_t channels = shape[1];
  const int64_t plane = count_between(shape, 2);
  const int64_t points = count_between(result.shape, 2);
  const Tensor& input = view.value(0);
  Tensor output(result);
  for_ranges(shape[0] * points, channels << axes, [&](int64_t begin, int64_t end) {
    for (int64_t point = begin; point < end; ++point) {
      std::vector<Sample> samples{{0, 1}};
      // A grid lists the last axis first.
      for (int64_t axis = 0; axis < axes; ++axis) {
        samples =
            sampler.refine(samples, view.value(1).get_double((point + 1) * axes - 1 - axis), shape[2 + axis]);
      }
      for (int64_t channel = 0; channel < channels; ++channel) {
        const int64_t image = point / points * channels + channel;
        double sum = 0;
        for (const Sample& sample : samples)
          sum += sample.weight * input.get_double(image * plane + sample.offset);
        output.set_double(image * points + point % points, sum);
      }
    }
  });
  return {output};
}

}  // namespace vkfuse::reference
