#include "reference/compare.hpp"

#include <algorithm>
#include <cmath>
#include <mutex>

#include "base/error.hpp"
#include "reference/elements.hpp"

namespace vkfuse {
namespace {

using reference::kInfinity;

double float_error(double got, double want, double scale) {
  if (got == want || (std::isnan(got) && std::isnan(want))) return 0;
  return std::isfinite(got) && std::isfinite(want) ? std::abs(got - want) / scale : kInfinity;
}

std::vector<double> doubles_of(const Tensor& tensor, int64_t begin, int64_t end) {
  std::vector<double> values(end - begin);
  reference::load(tensor, begin, values);
  return values;
}

ValueRange joined(const ValueRange& a, const ValueRange& b) {
  return {std::min(a.min, b.min), std::max(a.max, b.max), a.not_finite + b.not_finite};
}

struct ElementError {
  double error = 0;
  int64_t index = 0;
};

// Of equals the earlier, so that the order in which threads finish does not show.
ElementError worse(const ElementError& a, const ElementError& b) {
  return b.error > a.error || (b.error == a.error && b.index < a.index) ? b : a;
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
  std::mutex mutex;
  for_ranges(tensor.count(), 1, [&](int64_t begin, int64_t end) {
    ValueRange part{kInfinity, -kInfinity};
    for (const double value : doubles_of(tensor, begin, end)) {
      part = joined(part,
                    std::isfinite(value) ? ValueRange{value, value} : ValueRange{kInfinity, -kInfinity, 1});
    }
    const std::scoped_lock lock(mutex);
    range = joined(range, part);
  });
  return range.min <= range.max ? range : ValueRange{.not_finite = range.not_finite};
}

Difference compare(const std::string& name, const Tensor& got, const Tensor& want, const Scales& scales) {
  if (got.shape() != want.shape()) {
    invalid("'{}' is {}, but should be {}", name, to_string(got.type()), to_string(want.type()));
  }
  if (want.count() == 0) return {name};
  const bool exact = !is_float(got.dtype()) && !is_float(want.dtype());
  ElementError worst;
  std::mutex mutex;
  for_ranges(want.count(), 1, [&](int64_t begin, int64_t end) {
    const std::vector<double> gots = doubles_of(got, begin, end);
    const std::vector<double> wants = doubles_of(want, begin, end);
    std::vector<double> scale(end - begin);
    scales(begin, scale);
    ElementError part;
    for (int64_t i = begin; i < end; ++i) {
      double error = float_error(gots[i - begin], wants[i - begin], scale[i - begin]);
      if (exact && got.get_int(i) != want.get_int(i)) error = std::max(error, 1.0);
      part = worse(part, {error, i});
    }
    const std::scoped_lock lock(mutex);
    worst = worse(worst, part);
  });
  return {name, worst.error, coordinates_of(worst.index, want.shape()), got.get_double(worst.index),
          want.get_double(worst.index)};
}

Difference compare(const std::string& name, const Tensor& got, const Tensor& want) {
  const double magnitude = range_of(want).magnitude();
  return compare(name, got, want, [&](int64_t /*begin*/, std::span<double> scales) {
    std::ranges::fill(scales, magnitude > 0 ? magnitude : 1);
  });
}

Difference missing(const std::string& name) { return {.value = name, .error = kInfinity, .missing = true}; }

Difference compare(const Tensors& got, const Tensors& want) {
  Difference worst;
  for (const auto& [name, wanted] : want) {
    const auto found = got.find(name);
    Difference difference = found == got.end() ? missing(name) : compare(name, found->second, wanted);
    if (worst.value.empty() || difference.error > worst.error) worst = std::move(difference);
  }
  return worst;
}

std::string to_string(const Difference& difference) {
  if (difference.missing) return difference.value + " is missing";
  return fmt::format("{}{} is {:.9g}, want {:.9g} (error {:.2g})", difference.value, to_string(difference.at),
                     difference.got, difference.want, difference.error);
}

}  // namespace vkfuse
