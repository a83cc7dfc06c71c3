#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "formats/images/picture.hpp"

// stb's resizer changed its interface between versions, and treats edges unlike the training pipelines.
namespace vkfuse {
namespace {

struct Taps {
  int64_t first = 0;
  std::vector<double> weights;
};

double triangle(double x) { return std::max(1 - std::abs(x), 0.0); }

double catmull_rom(double x) {
  x = std::abs(x);
  if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
  return x < 2 ? ((-0.5 * x + 2.5) * x - 4) * x + 2 : 0;
}

// When shrinking, the filter widens by the same factor. Taps outside the picture are left out.
Taps taps_of(int64_t position, int64_t source_size, int64_t size, bool cubic) {
  if (position < 0 || position >= size) return {};
  const double scale = static_cast<double>(source_size) / static_cast<double>(size);
  const double width = std::max(scale, 1.0);
  const double radius = width * (cubic ? 2 : 1);
  const double centre = (static_cast<double>(position) + 0.5) * scale;
  Taps taps{.first = std::max<int64_t>(std::llround(centre - radius), 0)};
  const int64_t end = std::min<int64_t>(std::llround(centre + radius), source_size);
  double total = 0;
  for (int64_t at = taps.first; at < end; ++at) {
    const double distance = (static_cast<double>(at) + 0.5 - centre) / width;
    total += taps.weights.emplace_back(cubic ? catmull_rom(distance) : triangle(distance));
  }
  constexpr double kFixedPoint = 0x1p22;  // Pillow's, which decides how ties round
  for (double& weight : taps.weights) weight = std::round(weight / total * kFixedPoint) / kFixedPoint;
  return taps;
}

// Resizes each row and writes it as a column, so that doing it twice resizes both axes. Like Pillow it
// rounds each time, which is enough to reorder the classes of a close call.
Picture resize_rows_transposed(const Picture& picture, const ResizedAxis& axis, bool cubic) {
  std::vector<Taps> all_taps;
  for (int64_t x = 0; x < axis.count; ++x)
    all_taps.push_back(taps_of(axis.first + x, picture.width, axis.size, cubic));
  Picture result(axis.count, picture.height, picture.channels);
  result.steps = picture.steps;
  for (int64_t y = 0; y < picture.height; ++y) {
    for (int64_t x = 0; x < axis.count; ++x) {
      for (int64_t channel = 0; channel < picture.channels; ++channel) {
        double sum = 0;
        int64_t at = all_taps[x].first;
        for (const double weight : all_taps[x].weights)
          sum += weight * std::rint(picture.at(y, at++, channel) * picture.steps);
        result.at(x, y, channel) =
            std::clamp(static_cast<float>(std::round(sum)) / picture.steps, 0.0F, 1.0F);
      }
    }
  }
  return result;
}

}  // namespace

Picture resize_picture(const Picture& picture, const ResizedAxis& rows, const ResizedAxis& columns,
                       bool cubic) {
  if (picture.height * columns.count > 2 * kMaxPixels) {
    unsupported("a picture of {}x{} pixels is too narrow to resize", picture.width, picture.height);
  }
  return resize_rows_transposed(resize_rows_transposed(picture, columns, cubic), rows, cubic);
}

}  // namespace vkfuse
