#include "tune/sliced_error.hpp"

#include <algorithm>
#include <cmath>

namespace vkfuse {
namespace {

constexpr int64_t kLeastSlice = 8;
// As in `verify`, no slice's scale is less than this much of the whole's, or of 1.
constexpr double kLeastSliceScale = 1e-3;

// Sums of squares.
struct Squares {
  double error = 0;
  double size = 0;
};

Squares squares_of(double got, double want) {
  if (std::isfinite(want)) return {std::isfinite(got) ? (got - want) * (got - want) : HUGE_VAL, want * want};
  return {got == want || (std::isnan(got) && std::isnan(want)) ? 0 : HUGE_VAL, 0};
}

}  // namespace

double sliced_error(const Tensor& got, const Tensor& want) {
  const int64_t count = want.count();
  if (got.type() != want.type()) return HUGE_VAL;
  Shape shape = want.shape();
  shape.insert(shape.begin(), 1);  // whose one slice is the whole
  const Ints strides = strides_of(shape);
  const bool of_floats = is_float(want.dtype());
  double worst = 0;
  double whole_mean = 0;
  for (size_t axis = 0; count > 0 && axis < (of_floats ? shape.size() : 1); ++axis) {
    const int64_t length = count / shape[axis];
    if (axis > 0 && (length < kLeastSlice || shape[axis] == 1)) continue;
    std::vector<Squares> slices(shape[axis]);
    for (int64_t i = 0; i < count; ++i) {
      const Squares own = of_floats ? squares_of(got.get_double(i), want.get_double(i))
                                    : Squares{got.get_int(i) == want.get_int(i) ? 0.0 : 1.0, 1};
      Squares& slice = slices[i / strides[axis] % shape[axis]];
      slice = {slice.error + own.error, slice.size + own.size};
    }
    if (!of_floats) return slices[0].error / slices[0].size;
    if (axis == 0) whole_mean = slices[0].size / static_cast<double>(count);
    const double least =
        kLeastSliceScale * kLeastSliceScale * std::min(whole_mean, 1.0) * static_cast<double>(length);
    for (const Squares& slice : slices)
      worst = std::max(worst, slice.error == 0 ? 0 : std::sqrt(slice.error / std::max(slice.size, least)));
  }
  return worst;
}

}  // namespace vkfuse
