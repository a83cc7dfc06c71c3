#pragma once

#include <csetjmp>

#include "base/error.hpp"
#include "pictures/picture.hpp"

// One decoder a format, each with the pixels that Pillow gives, and what they share.
namespace vkfuse::codecs {

Picture decode_bmp(std::string_view bytes);
Picture decode_gif(std::string_view bytes);
Picture decode_heif(std::string_view bytes);
Picture decode_jpeg(std::string_view bytes);
Picture decode_png(std::string_view bytes);
Picture decode_tiff(std::string_view bytes);
Picture decode_webp(std::string_view bytes);

[[noreturn]] void damaged(std::string_view cause);

// Of an EXIF block, with or without its signature. One that is damaged counts as upright.
int exif_orientation(std::string_view exif);

// The light that an ink and the black ink leave, from what each leaves alone.
inline uint32_t through_inks(uint32_t colour, uint32_t black, uint32_t full = 255) {
  return black - ((full - colour) * black + full / 2) / full;
}

// Sample number `index` of a row that packs them from the highest bit down.
inline uint32_t packed_sample(const uint8_t* row, int64_t index, int64_t bits) {
  return (row[index * bits / 8] >> (8 - bits - index * bits % 8)) & ((1U << bits) - 1);
}

// False if a C library gave up on `work` by a longjmp to `exit`. `work` may hold nothing that has a
// destructor.
template <typename Work>
bool completes(std::jmp_buf& exit, Work work) {
  if (setjmp(exit) != 0) return false;
  work();
  return true;
}

}  // namespace vkfuse::codecs
