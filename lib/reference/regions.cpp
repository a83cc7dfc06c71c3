// roi_pool.

#include <algorithm>
#include <cmath>

#include "base/threads.hpp"
#include "reference/elements.hpp"
#include "reference/kernels.hpp"

namespace vkfuse::reference {
namespace {

struct BinSample {
  int64_t low;
  int64_t high;
  double share;  // of the high one
};

// The samples of one bin along one axis. Those beyond the picture count, and are zero.
struct BinSamples {
  std::vector<BinSample> inside;
  double count = 0;
};

// In float32, as that decides how many samples there are.
BinSamples samples_of(const Node& node, std::pair<double, double> ends, int64_t bin, int64_t bins,
                      int64_t size) {
  const bool centred = choice_of(node, "coordinate_transformation_mode") == "half_pixel";
  const auto scale = static_cast<float>(node.float_attr("spatial_scale", 1));
  const float start = static_cast<float>(ends.first) * scale - (centred ? 0.5F : 0);
  const float extent = static_cast<float>(ends.second) * scale - (centred ? 0.5F : 0) - start;
  const double width = (centred ? extent : std::max(extent, 1.0F)) / static_cast<float>(bins);
  const auto ratio = static_cast<double>(node.int_attr("sampling_ratio", 0));
  BinSamples samples{{}, ratio > 0 ? ratio : std::max(std::ceil(width), 0.0)};
  const double step = width / samples.count;
  const double first = start + static_cast<double>(bin) * width + step / 2;
  const double skipped = ratio > 0 ? 0 : std::max(std::floor((-1 - first) / step), 0.0);
  for (int64_t i = 0; i < (ratio > 0 ? 64 : 2 * size + 6) && skipped + static_cast<double>(i) < samples.count;
       ++i) {
    const double at = first + (skipped + static_cast<double>(i)) * step;
    if (std::isnan(at) || at < -1 || at > static_cast<double>(size)) continue;
    const double held = std::clamp(at, 0.0, static_cast<double>(size - 1));
    const auto low = static_cast<int64_t>(held);
    samples.inside.push_back({low, std::min(low + 1, size - 1), held - std::floor(held)});
  }
  return samples;
}

// The maximum is that of the weighted corners, as in ONNX Runtime.
double pooled(const Tensor& x, int64_t plane, const BinSamples& rows, const BinSamples& columns,
              bool averages) {
  const double count = rows.count * columns.count;
  const bool all_inside = static_cast<double>(rows.inside.size() * columns.inside.size()) == count;
  double total = averages || !all_inside || count == 0 ? 0 : -kInfinity;
  for (const BinSample& row : rows.inside) {
    for (const BinSample& column : columns.inside) {
      for (int corner = 0; corner < 4; ++corner) {
        const int64_t at = (plane * x.shape()[2] + (corner < 2 ? row.low : row.high)) * x.shape()[3] +
                           (corner % 2 == 0 ? column.low : column.high);
        const double term = x.get_double(at) * (corner < 2 ? 1 - row.share : row.share) *
                            (corner % 2 == 0 ? 1 - column.share : column.share);
        total = averages ? total + term : larger(total, term);
      }
    }
  }
  return averages ? total / std::max(count, 1.0) : total;
}

}  // namespace

Results roi_pool(const NodeView& view, const TensorType& result) {
  const Shape& x = view.shape(0);
  const Shape& y = result.shape;
  const bool averages = choice_of(view.node(), "mode") == "avg";
  Tensor output(result);
  for_ranges(view.type(0).count() == 0 ? 0 : y[0] * y[2] * y[3], 16 * y[1], [&](int64_t begin, int64_t end) {
    for (int64_t at = begin; at < end; ++at) {
      const int64_t region = at / (y[2] * y[3]);
      const auto ends = [&](int64_t first) {
        return std::pair(view.value(1).get_double(4 * region + first),
                         view.value(1).get_double(4 * region + first + 2));
      };
      const BinSamples rows = samples_of(view.node(), ends(1), at / y[3] % y[2], y[2], x[2]);
      const BinSamples columns = samples_of(view.node(), ends(0), at % y[3], y[3], x[3]);
      const int64_t image = std::clamp<int64_t>(view.value(2).get_int(region), 0, x[0] - 1);
      for (int64_t channel = 0; channel < y[1]; ++channel)
        output.set_double((region * y[1] + channel) * y[2] * y[3] + at % (y[2] * y[3]),
                          pooled(view.value(0), image * x[1] + channel, rows, columns, averages));
    }
  });
  return {output};
}

}  // namespace vkfuse::reference
