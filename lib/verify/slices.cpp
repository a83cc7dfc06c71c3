#include "verify/slices.hpp"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <random>
#include <unordered_set>

#include "base/error.hpp"
#include "graph/schema.hpp"
#include "reference/elements.hpp"
#include "reference/reference.hpp"

namespace vkfuse {
namespace {

// In pairs that move every element in opposite ways.
constexpr size_t kMostRoundingDraws = 12;
// Values move by a quarter of the tolerance, but by no more than eight roundings of a half.
constexpr double kLargestReach = 0x1p-8;
// Every engine's sigmoid and erf have an absolute error, so no scale is less than this much of 1.
constexpr double kLeastScale = 1e-3;

// The largest finite magnitude in each slice of a tensor.
class SlicePeaks {
 public:
  explicit SlicePeaks(Shape shape) : shape_(std::move(shape)) {
    std::erase(shape_, 1);
    if (shape_.empty()) shape_ = {1};
    for (const int64_t size : shape_) peaks_.emplace_back(size);
  }

  // Takes in the elements of `tensor`, or their differences from those of `from`.
  void include(const Tensor& tensor, const Tensor* from = nullptr) {
    std::mutex mutex;
    for_ranges(tensor.count(), 1, [&](int64_t begin, int64_t end) {
      std::vector<double> sizes(end - begin);
      std::vector<double> origins(sizes.size());
      reference::load(tensor, begin, sizes);
      if (from) reference::load(*from, begin, origins);
      for (size_t i = 0; i < sizes.size(); ++i) {
        const double size = std::abs(sizes[i] - origins[i]);
        sizes[i] = std::isfinite(size) ? size : 0;
      }
      const std::scoped_lock lock(mutex);
      for_each_row(begin, sizes, [&](int64_t row, int64_t column, std::span<const double> part) {
        for (const double size : part) raise(peaks_.back()[column++], size);
        const double most = std::ranges::max(part);
        for (size_t axis = shape_.size() - 1; axis-- > 0; row /= shape_[axis])
          raise(peaks_[axis][row % shape_[axis]], most);
      });
    });
  }

  // For the elements from `begin` on, the least peak of the slices that hold each.
  void least(int64_t begin, std::span<double> peaks) const {
    for_each_row(begin, peaks, [&](int64_t row, int64_t column, std::span<double> part) {
      double outer = HUGE_VAL;
      for (size_t axis = shape_.size() - 1; axis-- > 0; row /= shape_[axis])
        outer = std::min(outer, peaks_[axis][row % shape_[axis]]);
      for (double& peak : part) peak = std::min(outer, peaks_.back()[column++]);
    });
  }

  double most() const { return std::ranges::max(peaks_[0]); }

 private:
  static void raise(double& peak, double size) { peak = std::max(peak, size); }

  template <typename Visit>
  void for_each_row(int64_t at, std::span<double> elements, Visit visit) const {
    for (const int64_t width = shape_.back(); !elements.empty();) {
      const int64_t count = std::min(width - at % width, std::ssize(elements));
      visit(at / width, at % width, elements.first(count));
      elements = elements.subspan(count);
      at += count;
    }
  }

  Shape shape_;
  std::vector<std::vector<double>> peaks_;  // by axis
};

// Zeros and ones stay, since masks hold them exactly.
Tensor rounded_anew(const Tensor& value, double reach, std::minstd_rand& random) {
  if (!is_float(value.dtype())) return value;
  const auto seed = random();
  Tensor moved(value.type());
  for_ranges(value.count(), 1, [&](int64_t begin, int64_t end) {
    std::mt19937 bits(seed + begin);
    std::vector<double> elements(end - begin);
    reference::load(value, begin, elements);
    for (double& element : elements) {
      const double share = static_cast<double>(bits()) * 0x1p-31 - 1;
      if (std::abs(element) != 1) element *= 1 + share * reach;
    }
    reference::store(moved, begin, elements);
  });
  return moved;
}

}  // namespace

// What does not depend on the inputs' elements stays, as it may decide a shape.
Tensors SliceJudge::run_moved(double reach, size_t draw) const {
  std::minstd_rand random(1 + draw / 2);
  if (draw % 2 == 1) reach = -reach;
  Tensors inputs;
  std::unordered_set<std::string> varying;
  for (const auto& [name, input] : inputs_) {
    inputs.emplace(name, rounded_anew(input, reach, random));
    varying.insert(name);
  }
  Names wanted;
  for (const auto& result : results_) wanted.push_back(result.first);
  const auto move = [&](const Node& node, const std::string& name, Tensor& value) {
    if (std::ranges::none_of(data_inputs(node), [&](const auto& input) { return varying.contains(input); }))
      return;
    varying.insert(name);
    if (schema_of(node.op).kind != OpKind::view) value = rounded_anew(value, reach, random);
  };
  try {
    return interpret(*graph_, *nodes_, inputs, wanted, move);
  } catch (const Error&) {
    return results_;  // an index has left its range
  }
}

Difference SliceJudge::judge(const std::string& name, const Tensor& got, const Tensor& want,
                             double tolerance) {
  if (want.count() == 0 || !is_float(want.dtype())) return compare(name, got, want);
  SlicePeaks sizes(want.shape());
  sizes.include(want);
  const double whole = sizes.most();
  if (whole == 0) return compare(name, got, want);
  SlicePeaks movements(want.shape());
  const auto scales = [&](int64_t begin, std::span<double> of_elements) {
    std::vector<double> moved(of_elements.size());
    sizes.least(begin, of_elements);
    movements.least(begin, moved);
    for (size_t i = 0; i < moved.size(); ++i) {
      const double explained = tolerance > 0 ? 2 * moved[i] / tolerance : 0;
      of_elements[i] =
          std::min(whole, std::max({of_elements[i], explained, kLeastScale * std::min(whole, 1.0)}));
    }
  };
  Difference difference = compare(name, got, want, scales);
  std::vector<Tensors>& draws = draws_[tolerance];
  for (size_t draw = 0; draw < kMostRoundingDraws && difference.error > tolerance; ++draw) {
    if (!(std::abs(difference.got - difference.want) <= tolerance * whole)) break;  // no scale can excuse it
    if (draw == draws.size()) draws.push_back(run_moved(std::min(tolerance / 4, kLargestReach), draw));
    movements.include(draws[draw].at(name), &results_.at(name));
    difference = compare(name, got, want, scales);
  }
  return difference;
}

}  // namespace vkfuse
