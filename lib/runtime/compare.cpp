#include "runtime/compare.hpp"

#include <cmath>
#include <limits>

#include "base/error.hpp"

namespace vkfuse {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

double float_error(double got, double want, double scale) {
  if (got == want || (std::isnan(got) && std::isnan(want))) return 0;
  return std::isfinite(got) && std::isfinite(want) ? std::abs(got - want) / scale : kInfinity;
}

Ints coordinates_of(int64_t index, const Shape& shape) {
  Ints at(shape.size());
  for (size_t axis = shape.size(); axis-- > 0;) {
    at[axis] = index % shape[axis];
    index /= shape[axis];
  }
  return at;
}

}  // namespace

ValueRange range_of(const Tensor& tensor) {
  ValueRange range{kInfinity, -kInfinity};
  for (int64_t i = 0, count = tensor.count(); i < count; ++i) {
    const double value = tensor.get_double(i);
    if (std::isfinite(value)) {
      range.min = std::min(range.min, value);
      range.max = std::max(range.max, value);
    } else {
      ++range.not_finite;
    }
  }
  return range.min <= range.max ? range : ValueRange{.not_finite = range.not_finite};
}

Difference compare(const std::string& name, const Tensor& got, const Tensor& want) {
  if (got.shape() != want.shape()) {
    invalid("'{}' is {}, but should be {}", name, to_string(got.type()), to_string(want.type()));
  }
  if (want.count() == 0) return {name};
  const double magnitude = range_of(want).magnitude();
  const double scale = magnitude > 0 ? magnitude : 1;
  const bool exact = !is_float(got.dtype()) && !is_float(want.dtype());
  int64_t worst = 0;
  double worst_error = 0;
  for (int64_t i = 0, count = want.count(); i < count; ++i) {
    double error = float_error(got.get_double(i), want.get_double(i), scale);
    if (exact && got.get_int(i) != want.get_int(i)) error = std::max(error, 1.0);
    if (error > worst_error) {
      worst = i;
      worst_error = error;
    }
  }
  return {name, worst_error, coordinates_of(worst, want.shape()), got.get_double(worst),
          want.get_double(worst)};
}

Difference compare(const Tensors& got, const Tensors& want) {
  Difference worst;
  for (const auto& [name, wanted] : want) {
    const auto found = got.find(name);
    if (found == got.end()) continue;
    Difference difference = compare(name, found->second, wanted);
    if (worst.value.empty() || difference.error > worst.error) worst = std::move(difference);
  }
  return worst;
}

std::string to_string(const Difference& difference) {
  return fmt::format("{}{} is {:.9g}, want {:.9g} (error {:.2g})", difference.value, to_string(difference.at),
                     difference.got, difference.want, difference.error);
}

}  // namespace vkfuse
