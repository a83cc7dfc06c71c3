#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "graph/graph.hpp"

namespace vkfuse {

constexpr int64_t kMaxPixels = int64_t{1} << 27;

// Rows of pixels, each `channels` values from 0 to 1.
struct Picture {
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;
  std::vector<float> values;
  float steps = 255;  // from black to white, in the file

  Picture(int64_t rows, int64_t columns, int64_t depth)
      : height(rows), width(columns), channels(depth), values(rows * columns * depth) {}

  float& at(int64_t y, int64_t x, int64_t channel) { return values[(y * width + x) * channels + channel]; }
  float at(int64_t y, int64_t x, int64_t channel) const {
    return values[(y * width + x) * channels + channel];
  }
};

// "PNG", "JPEG", "BMP", or nothing.
std::string_view picture_format(std::string_view bytes);

// Upright, with the file's own channels: grey or RGB, then alpha if it has that. Says what it found in
// `notes`.
Picture decode_picture(std::string_view bytes, Names& notes);

std::string encode_png(const Picture& picture);

// The EXIF orientation of a JPEG or PNG file, from 1 (upright) to 8.
int exif_orientation(std::string_view bytes);

// One axis of a resize, and the part of the result that is kept.
struct ResizedAxis {
  int64_t size = 0;
  int64_t first = 0;  // what lies outside the picture is black
  int64_t count = 0;
};

// Antialiased, with the filters of Pillow, which torchvision and timm use.
Picture resize_picture(const Picture& picture, const ResizedAxis& rows, const ResizedAxis& columns,
                       bool cubic);

}  // namespace vkfuse
