#pragma once

#include "pictures/geometry.hpp"
#include "pictures/picture.hpp"

namespace vkfuse {

// The kept part of the resized picture, without padding: antialiased, with the bytes that Pillow gives, which
// torchvision and timm use. Its orientation is 1, or 5 if rows and columns have yet to change places.
Picture resize_picture(const Picture& picture, const PictureGeometry& geometry, bool cubic);

}  // namespace vkfuse
