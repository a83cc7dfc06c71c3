#include "pictures/resize.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/threads.hpp"

namespace vkfuse {
namespace {

// Pillow's fixed point, which decides how ties round.
constexpr int kWeightBits = 22;
// A thread is worth starting for this many times the usual work.
constexpr int64_t kCheapness = 32;

struct Taps {
  int64_t first = 0;
  std::vector<int32_t> weights;
};

double triangle(double x) { return std::max(1 - std::abs(x), 0.0); }

double catmull_rom(double x) {
  x = std::abs(x);
  if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
  return x < 2 ? ((-0.5 * x + 2.5) * x - 4) * x + 2 : 0;
}

// When shrinking, the filter widens by the same factor. Taps outside the picture are left out.
Taps taps_of(int64_t position, const PictureAxis& axis, bool cubic) {
  if (axis.source == axis.resized) return {position, {1 << kWeightBits}};
  const double scale = static_cast<double>(axis.source) / static_cast<double>(axis.resized);
  const double width = std::max(scale, 1.0);
  const double radius = width * (cubic ? 2 : 1);
  const double centre = (static_cast<double>(position) + 0.5) * scale;
  Taps taps{.first = std::max<int64_t>(std::llround(centre - radius), 0)};
  const int64_t end = std::min<int64_t>(std::llround(centre + radius), axis.source);
  std::vector<double> weights;
  double total = 0;
  for (int64_t at = taps.first; at < end; ++at) {
    const double distance = (static_cast<double>(at) + 0.5 - centre) / width;
    total += weights.emplace_back(cubic ? catmull_rom(distance) : triangle(distance));
  }
  for (const double weight : weights)
    taps.weights.push_back(static_cast<int32_t>(std::lround(weight / total * (1 << kWeightBits))));
  return taps;
}

// The taps of each kept position along one stored axis. A flip lies in them, so that no pass copies the
// picture.
struct Filter {
  Filter(const PictureAxis& axis, bool flipped, bool cubic)
      : changes(flipped || axis.resized != axis.source || axis.end() - axis.begin() != axis.source),
        begin(axis.source) {
    for (int64_t position = axis.begin(); changes && position < axis.end(); ++position) {
      Taps& next = taps.emplace_back(taps_of(position, axis, cubic));
      if (flipped) {
        next.first = axis.source - next.first - std::ssize(next.weights);
        std::reverse(next.weights.begin(), next.weights.end());
      }
      begin = std::min(begin, next.first);
      end = std::max(end, next.first + std::ssize(next.weights));
    }
    if (!changes) end = std::exchange(begin, 0);
  }

  bool changes;
  std::vector<Taps> taps;
  int64_t begin;  // of what they read
  int64_t end = 0;
};

template <typename Sample>
using WeightedSum = std::conditional_t<sizeof(Sample) == 1, int32_t, int64_t>;

// Like Pillow it rounds after each axis, which is enough to reorder the classes of a close call.
template <typename Sample>
Sample rounded_sample(WeightedSum<Sample> sum) {
  return std::clamp<WeightedSum<Sample>>((sum + (1 << (kWeightBits - 1))) >> kWeightBits, 0,
                                         std::numeric_limits<Sample>::max());
}

template <typename Sample, int kChannels>
void filter_row(const Sample* from, const std::vector<Taps>& all, int64_t origin, Sample* to) {
  for (const Taps& taps : all) {
    std::array<WeightedSum<Sample>, kChannels> sums{};
    const Sample* pixel = from + (taps.first - origin) * kChannels;
    for (const WeightedSum<Sample> weight : taps.weights) {
#pragma GCC unroll 4
      for (int channel = 0; channel < kChannels; ++channel) sums[channel] += weight * *pixel++;
    }
    to = std::transform(sums.begin(), sums.end(), to, rounded_sample<Sample>);
  }
}

// Filters rows `begin` to `end` of a picture whose first column is number `origin` of the filter's.
template <typename Sample>
Picture filter_across(const Picture& picture, const Filter& filter, int64_t origin, int64_t begin,
                      int64_t end) {
  constexpr std::array kByChannels{filter_row<Sample, 1>, filter_row<Sample, 2>, filter_row<Sample, 3>,
                                   filter_row<Sample, 4>};
  Picture result(end - begin, std::ssize(filter.taps), picture.channels, picture.deep);
  for_ranges(result.height, (picture.width + result.width) * picture.channels / kCheapness,
             [&](int64_t first, int64_t last) {
               for (int64_t y = first; y < last; ++y)
                 kByChannels.at(picture.channels - 1)(picture.row<Sample>(begin + y), filter.taps, origin,
                                                      result.row<Sample>(y));
             });
  return result;
}

// The same with rows and columns exchanged.
template <typename Sample>
Picture filter_down(const Picture& picture, const Filter& filter, int64_t origin, int64_t begin,
                    int64_t end) {
  Picture result(std::ssize(filter.taps), end - begin, picture.channels, picture.deep);
  const int64_t count = result.width * result.channels;
  for_ranges(result.height, count * std::ssize(filter.taps[0].weights) / kCheapness,
             [&](int64_t first, int64_t last) {
               for (int64_t y = first; y < last; ++y) {
                 std::vector<WeightedSum<Sample>> sums(count);
                 int64_t row = filter.taps[y].first - origin;
                 for (const WeightedSum<Sample> weight : filter.taps[y].weights) {
                   const Sample* from = picture.row<Sample>(row++) + begin * picture.channels;
                   for (int64_t i = 0; i < count; ++i) sums[i] += weight * from[i];
                 }
                 std::transform(sums.begin(), sums.end(), result.row<Sample>(y), rounded_sample<Sample>);
               }
             });
  return result;
}

}  // namespace

Picture resize_picture(const Picture& picture, const PictureGeometry& geometry, bool cubic) {
  const int turn = picture.orientation;
  const bool swapped = picture.swaps_axes();
  const bool flips_x = turn == 2 || turn == 3 || turn == 7 || turn == 8;  // of the stored picture
  const bool flips_y = turn == 3 || turn == 4 || turn == 6 || turn == 7;
  // Pillow takes the upright picture's width first.
  const Filter first(geometry.columns, swapped ? flips_y : flips_x, cubic);
  const Filter second(geometry.rows, swapped ? flips_x : flips_y, cubic);
  Picture result = picture.with_sample_type([&]<typename Sample>(Sample) {
    const auto along_width = swapped ? filter_down<Sample> : filter_across<Sample>;
    const auto along_height = swapped ? filter_across<Sample> : filter_down<Sample>;
    Picture half = first.changes ? along_width(picture, first, 0, second.begin, second.end) : picture;
    if (!second.changes) return half;
    return along_height(half, second, first.changes ? second.begin : 0, 0,
                        swapped ? half.height : half.width);
  });
  result.orientation = swapped ? 5 : 1;
  return result;
}

}  // namespace vkfuse
