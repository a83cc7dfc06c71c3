#pragma once

#include <array>

#include "pictures/picture.hpp"

namespace vkfuse {

// Red, green and blue, from 0 to 255.
using Colour = std::array<uint32_t, 3>;

// A name such as "white", "#rrggbb", "R,G,B", or one level of grey.
Colour parse_colour(const std::string& text);

// With Pillow's weights and rounding.
inline uint32_t grey_of(const Colour& colour) {
  return (colour[0] * 19595 + colour[1] * 38470 + colour[2] * 7471 + 0x8000) >> 16U;
}

// The picture without alpha: laid on `background` if it had that. It may share the samples.
Picture opaque(const Picture& picture, const Colour& background, bool as_grey);
// Multiplies each colour by its alpha, so that hidden ones cannot bleed in a resize, or undoes that.
void premultiply(const Picture& picture, bool undo);

}  // namespace vkfuse
