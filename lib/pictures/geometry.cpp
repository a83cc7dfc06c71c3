#include "pictures/geometry.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "pictures/picture.hpp"

namespace vkfuse {
namespace {

using Sides = std::array<int64_t, 2>;

// With the ratio of the picture's sides, and `length` along `axis`. torchvision rounds the other side down.
Sides in_proportion(const Sides& picture, size_t axis, int64_t length, bool to_nearest) {
  const auto side = [&](size_t i) {
    return std::max<int64_t>(
        (2 * picture[i] * length + (to_nearest ? picture[axis] : 0)) / (2 * picture[axis]), 1);
  };
  return {side(0), side(1)};
}

Sides resized_sides(const Sides& picture, const Sides& input, const Preprocess& preprocess) {
  const std::string& fit = preprocess.fit;
  const bool fixed = input != Sides{};
  // The axis along which the picture must grow the most to cover the input, or the least to lie inside it.
  const bool tall = picture[0] * input[1] > picture[1] * input[0];
  const size_t axis = input[0] == 0 ? 1 : input[1] == 0 ? 0 : tall == (fit == "letterbox") ? 0 : 1;
  if (preprocess.resize && preprocess.resize_is_for && fixed)
    return in_proportion(picture, axis, input[axis] * *preprocess.resize / *preprocess.resize_is_for, false);
  if (preprocess.resize) {
    if (fixed && !fit.empty() && fit != "crop")
      fail(ErrorKind::usage, "a resize and the fit '{}' both decide the picture's size; leave one out", fit);
    return in_proportion(picture, picture[0] < picture[1] ? 0 : 1, *preprocess.resize, false);
  }
  if (!fixed || (fit.empty() && preprocess.crop)) return picture;
  if (fit == "stretch" || (fit.empty() && input[0] != 0 && input[1] != 0))
    return {input[0] != 0 ? input[0] : picture[0], input[1] != 0 ? input[1] : picture[1]};
  return in_proportion(picture, axis, input[axis], fit != "crop");
}

PictureAxis fit_axis(int64_t source, int64_t resized, int64_t count, const Preprocess& preprocess) {
  const std::string& fit = preprocess.fit;
  if (count == 0) {
    const int64_t unit = preprocess.multiple_of.value_or(1);
    const double units = static_cast<double>(resized) / static_cast<double>(unit);
    const double rounded = fit == "letterbox" ? std::ceil(units)
                           : fit == "crop"    ? std::floor(units)
                                              : std::nearbyint(units);
    count = std::max<int64_t>(static_cast<int64_t>(rounded), 1) * unit;
    if (fit.empty() || fit == "stretch") resized = count;
  }
  // As torchvision's CenterCrop, which rounds a half to even, and gives the odd pixel of padding to the end.
  const double margin = static_cast<double>(resized - count) / 2;
  return {source, resized, static_cast<int64_t>(margin < 0 ? margin : std::nearbyint(margin)), count};
}

}  // namespace

PictureGeometry fit_picture(const Sides& picture, Sides input, const Preprocess& preprocess) {
  if (const auto& crop = preprocess.crop) {
    if ((input[0] != 0 && input[0] != (*crop)[0]) || (input[1] != 0 && input[1] != (*crop)[1])) {
      fail(ErrorKind::usage,
           "the crop is {} high and {} wide, which is not the size of the input; change it or leave it out",
           (*crop)[0], (*crop)[1]);
    }
    input = *crop;
  }
  check_picture_size(std::max<int64_t>(input[0], 1), std::max<int64_t>(input[1], 1));
  const Sides resized = resized_sides(picture, input, preprocess);
  const PictureGeometry geometry{fit_axis(picture[0], resized[0], input[0], preprocess),
                                 fit_axis(picture[1], resized[1], input[1], preprocess)};
  check_picture_size(geometry.rows.count, geometry.columns.count);
  return geometry;
}

Json picture_json(const PictureGeometry& picture) {
  const auto& [y, x] = picture;
  return Json::object({{"size", Ints{x.source, y.source}},
                       {"scale", std::vector{x.scale(), y.scale()}},
                       {"offset", Ints{x.offset(), y.offset()}}});
}

}  // namespace vkfuse
