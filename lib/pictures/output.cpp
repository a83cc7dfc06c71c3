#include "pictures/output.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/os/files.hpp"
#include "pictures/picture.hpp"

namespace vkfuse {
namespace {

struct Planes {
  int64_t channels = 1;
  int64_t height = 0;
  int64_t width = 0;
  bool channels_last = false;

  int64_t pixels() const { return height * width; }
  int64_t index(int64_t pixel, int64_t channel) const {
    return channels_last ? pixel * channels + channel : channel * pixels() + pixel;
  }
};

bool is_colour(int64_t channels) { return channels == 1 || channels == 3 || channels == 4; }

std::optional<Planes> planes_of(const TensorType& type) {
  Shape shape = type.shape;
  if (shape.size() == 4 && shape[0] == 1) shape.erase(shape.begin());
  if (shape.size() == 2) shape.insert(shape.begin(), 1);
  if (shape.size() != 3 || type.count() == 0) return std::nullopt;
  const bool last = !is_colour(shape[0]) && is_colour(shape[2]) && shape[1] > shape[2];
  const Planes planes =
      last ? Planes{shape[2], shape[0], shape[1], true} : Planes{shape[0], shape[1], shape[2]};
  if (planes.height < 2 || planes.width < 2 || planes.pixels() > kMaxPixels) return std::nullopt;
  return planes;
}

// The colours of PASCAL VOC: the bits of the class are dealt out to red, green and blue, highest first.
uint8_t class_colour(uint64_t label, unsigned channel) {
  unsigned level = 0;
  for (unsigned bit = 0; bit < 8; ++bit) level |= ((label >> (3 * bit + channel)) & 1U) << (7 - bit);
  return level;
}

Picture draw_mask(const Tensor& tensor, const Planes& planes) {
  Picture picture(planes.height, planes.width, 3);
  for (int64_t pixel = 0; pixel < planes.pixels(); ++pixel) {
    int64_t best = 0;
    for (int64_t channel = 1; channel < planes.channels; ++channel) {
      if (tensor.get_double(planes.index(pixel, channel)) > tensor.get_double(planes.index(pixel, best)))
        best = channel;
    }
    const int64_t label = planes.channels == 1 ? tensor.get_int(pixel) : best;
    for (unsigned channel = 0; channel < 3; ++channel)
      picture.row(0)[pixel * 3 + channel] = class_colour(label, channel);
  }
  return picture;
}

// The values that become black and white: a usual range if the tensor roughly keeps to one, else its own.
std::pair<double, double> shown_range(const Tensor& tensor) {
  if (tensor.dtype() == DType::uint8) return {0, 255};
  double low = 0;
  double high = 0;
  for (int64_t i = 0; i < tensor.count(); ++i) {
    const double value = tensor.get_double(i);
    if (!std::isfinite(value)) continue;
    low = std::min(low, value);
    high = std::max(high, value);
  }
  constexpr double kOvershoot = 0.25;
  if (low >= -kOvershoot && high <= 1 + kOvershoot) return {0, 1};
  if (low >= -1 && high <= 1) return {-1, 1};
  if (low >= -255 * kOvershoot && high > 127 && high <= 255 * (1 + kOvershoot)) return {0, 255};
  return {low, high};
}

Picture draw_colours(const Tensor& tensor, const Planes& planes, double low, double high) {
  Picture picture(planes.height, planes.width, planes.channels);
  for (int64_t at = 0; at < tensor.count(); ++at) {
    const double value = tensor.get_double(planes.index(at / planes.channels, at % planes.channels));
    const double share = (value - low) / (high - low);
    picture.row(0)[at] = share > 0 ? std::lround(std::min(share, 1.0) * 255) : 0;
  }
  return picture;
}

}  // namespace

bool fits_png(const TensorType& type) { return planes_of(type).has_value(); }

std::string write_png(const Tensor& tensor, const std::filesystem::path& path) {
  const std::optional<Planes> planes = planes_of(tensor.type());
  if (!planes)
    fail(ErrorKind::usage, "cannot write {}: {} is no picture", path.string(), to_string(tensor.type()));
  const bool labels =
      planes->channels == 1 && (tensor.dtype() == DType::int32 || tensor.dtype() == DType::int64);
  if (labels || !is_colour(planes->channels)) {
    write_file(path, encode_png(draw_mask(tensor, *planes)));
    return labels ? "a mask, one colour a class"
                  : fmt::format("a mask of the best of {} classes", planes->channels);
  }
  const auto [low, high] = shown_range(tensor);
  write_file(path, encode_png(draw_colours(tensor, *planes, low, high)));
  return fmt::format("a {} picture of the range {:.4g}..{:.4g}", planes->channels == 1 ? "grey" : "colour",
                     low, high);
}

}  // namespace vkfuse
