#pragma once

#include "base/json.hpp"
#include "pictures/preprocess.hpp"

namespace vkfuse {

// What becomes of one axis of an upright picture: it is resized, and then a part is kept.
struct PictureAxis {
  int64_t source = 0;
  int64_t resized = 0;
  int64_t first = 0;  // of the part; what lies outside the resized picture is padding
  int64_t count = 0;

  // A point of the picture lies in the input at point * scale + offset.
  double scale() const { return static_cast<double>(resized) / static_cast<double>(source); }
  int64_t offset() const { return -first; }
  // The part without its padding.
  int64_t begin() const { return std::max<int64_t>(first, 0); }
  int64_t end() const { return std::min(first + count, resized); }
};

struct PictureGeometry {
  PictureAxis rows;
  PictureAxis columns;
};

Json picture_json(const PictureGeometry& picture);

// Sizes are a height and a width. A size of the input is 0 if it is open.
PictureGeometry fit_picture(const std::array<int64_t, 2>& picture, std::array<int64_t, 2> input,
                            const Preprocess& preprocess);

}  // namespace vkfuse
