#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace vkfuse {

constexpr int64_t kMaxPixels = int64_t{1} << 27;
// Throws if it is empty or beyond that limit.
void check_picture_size(int64_t height, int64_t width);

// Rows of pixels as a file stores them: grey or RGB, then alpha if `channels` is even. Copies share their
// samples.
class Picture {
 public:
  // Black, and transparent.
  Picture(int64_t rows, int64_t columns, int64_t samples, bool sixteen_bits = false);

  int64_t height;
  int64_t width;
  int64_t channels;
  bool deep;            // a sample is a uint16_t, and else a uint8_t
  int orientation = 1;  // as in EXIF: from 1, which is upright, to 8
  bool has_more_pages = false;

  bool has_alpha() const { return channels % 2 == 0; }
  bool swaps_axes() const { return orientation >= 5; }
  template <typename Sample = uint8_t>
  Sample* row(int64_t y) const {
    return reinterpret_cast<Sample*>(samples_.get() + y * width * channels * (deep ? 2 : 1));
  }
  // Calls `work` with a zero of the samples' type.
  template <typename Work>
  auto with_sample_type(Work work) const {
    return deep ? work(uint16_t{}) : work(uint8_t{});
  }

 private:
  std::shared_ptr<std::byte> samples_;
};

// "PNG", "JPEG" and so on, from a file's first 32 bytes, or nothing.
std::string_view picture_format(std::string_view bytes);

// The first page or frame. Throws if the file is damaged.
Picture decode_picture(std::string_view bytes);

// Of 8-bit samples.
std::string encode_png(const Picture& picture);

}  // namespace vkfuse
