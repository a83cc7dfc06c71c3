#include <stb_image.h>
#include <stb_image_write.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cmath>

#include "formats/images/picture.hpp"
#include "formats/reading.hpp"

namespace vkfuse {
namespace {

// Orientations 5 to 8 swap the axes. The flips then apply to the stored picture's own axes.
template <typename Sample>
Picture upright(const Sample* samples, int64_t height, int64_t width, int64_t channels, int orientation) {
  constexpr float kFull = std::numeric_limits<Sample>::max();
  const bool swap = orientation >= 5;
  const bool flip_x = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  const bool flip_y = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Picture picture(swap ? width : height, swap ? height : width, channels);
  picture.steps = kFull;
  for (int64_t y = 0; y < height; ++y) {
    for (int64_t x = 0; x < width; ++x) {
      const int64_t row = flip_y ? height - 1 - y : y;
      const int64_t column = flip_x ? width - 1 - x : x;
      for (int64_t channel = 0; channel < channels; ++channel) {
        picture.at(swap ? column : row, swap ? row : column, channel) =
            static_cast<float>(*samples++) / kFull;
      }
    }
  }
  return picture;
}

template <typename Load>
Picture load(std::string_view bytes, int orientation, Load load_from_memory) {
  int width = 0;
  int height = 0;
  int channels = 0;
  auto* samples = load_from_memory(reinterpret_cast<const stbi_uc*>(bytes.data()),
                                   static_cast<int>(bytes.size()), &width, &height, &channels, 0);
  const std::unique_ptr<void, void (*)(void*)> owner(samples, stbi_image_free);
  if (!samples) invalid("cannot decode the picture ({}); is it truncated or damaged?", stbi_failure_reason());
  return upright(samples, height, width, channels, orientation);
}

// stb reads zeros past the end of a BMP file, and reports nothing.
void check_bmp_is_whole(std::string_view bytes, int64_t width, int64_t height) {
  constexpr size_t kHeaderBytes = 30;
  constexpr uint64_t kOldestHeader = 12;
  if (bytes.size() < kHeaderBytes) invalid("the picture is truncated");
  const size_t depth_at = decode_unsigned(bytes.substr(14, 4)) == kOldestHeader ? 24 : 28;
  const int64_t row_bits = width * static_cast<int64_t>(decode_unsigned(bytes.substr(depth_at, 2)));
  const int64_t pixel_bytes = (height - 1) * ceil_div(row_bits, 32) * 4 + ceil_div(row_bits, 8);
  if (decode_unsigned(bytes.substr(10, 4)) + pixel_bytes > bytes.size()) invalid("the picture is truncated");
}

}  // namespace

std::string_view picture_format(std::string_view bytes) {
  if (bytes.starts_with("\x89PNG")) return "PNG";
  if (bytes.starts_with("\xFF\xD8\xFF")) return "JPEG";
  return bytes.starts_with("BM") ? "BMP" : "";
}

Picture decode_picture(std::string_view bytes, Names& notes) {
  const std::string_view format = picture_format(bytes);
  if (format.empty()) {
    reject_stand_in(bytes);
    invalid("not a PNG, JPEG or BMP picture; convert it to one of those");
  }
  const auto* data = reinterpret_cast<const stbi_uc*>(bytes.data());
  const auto size = static_cast<int>(std::min<size_t>(bytes.size(), INT_MAX));
  int width = 0;
  int height = 0;
  int channels = 0;
  if (stbi_info_from_memory(data, size, &width, &height, &channels) == 0 || width <= 0 || height == 0) {
    invalid("cannot read the header of this {} file; it is damaged, or of a rare kind", format);
  }
  const int64_t rows = std::abs(int64_t{height});  // negative in a BMP file whose top row comes first
  if (width * rows > kMaxPixels) unsupported("it has {}x{} pixels; the limit is {}", width, rows, kMaxPixels);
  if (format == "BMP") check_bmp_is_whole(bytes, width, rows);
  bytes = bytes.substr(0, size);
  const bool deep = stbi_is_16_bit_from_memory(data, size) != 0;
  const int orientation = exif_orientation(bytes);
  Picture picture = deep ? load(bytes, orientation, stbi_load_16_from_memory)
                         : load(bytes, orientation, stbi_load_from_memory);
  constexpr std::array<std::string_view, 4> kChannels{"grey", "grey and alpha", "RGB", "RGBA"};
  notes.push_back(fmt::format("read {} {}x{}, {}-bit {}", format, width, rows, deep ? 16 : 8,
                              kChannels.at(picture.channels - 1)));
  if (orientation != 1) notes.push_back(fmt::format("turned upright from EXIF orientation {}", orientation));
  return picture;
}

std::string encode_png(const Picture& picture) {
  std::vector<uint8_t> samples;
  samples.reserve(picture.values.size());
  for (const float value : picture.values) {
    samples.push_back(static_cast<uint8_t>(value > 0 ? std::lround(std::min(value, 1.0F) * 255) : 0));
  }
  std::string png;
  const auto append = [](void* target, void* bytes, int size) {
    static_cast<std::string*>(target)->append(static_cast<const char*>(bytes), size);
  };
  if (stbi_write_png_to_func(append, &png, static_cast<int>(picture.width), static_cast<int>(picture.height),
                             static_cast<int>(picture.channels), samples.data(), 0) == 0) {
    invalid("not enough memory to encode a picture of {}x{} pixels", picture.width, picture.height);
  }
  return png;
}

}  // namespace vkfuse
