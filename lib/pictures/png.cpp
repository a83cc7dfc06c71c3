#include <png.h>

#include <cstring>

#include "pictures/codecs.hpp"

namespace vkfuse {
namespace {

struct PngReader {
  explicit PngReader(std::string_view bytes)
      : rest(bytes),
        png(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, give_up, hear)),
        info(png_create_info_struct(png)) {
    if (!info) throw std::bad_alloc();
    png_set_read_fn(png, this, [](png_structp from, png_bytep to, size_t count) {
      std::string_view& left = static_cast<PngReader*>(png_get_io_ptr(from))->rest;
      if (count > left.size()) png_error(from, "the file ends early");
      std::memcpy(to, left.data(), count);
      left.remove_prefix(count);
    });
  }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png, &info, nullptr); }

  [[noreturn]] static void give_up(png_structp from, png_const_charp cause) {
    auto& reader = *static_cast<PngReader*>(png_get_error_ptr(from));
    reader.message = cause;
    std::longjmp(reader.exit, 1);
  }
  // libpng only warns of a wrong checksum of the pixels. Its other warnings are of things that change no
  // pixel.
  static void hear(png_structp from, png_const_charp warning) {
    if (std::string_view(warning).starts_with("IDAT") && std::strstr(warning, "check"))
      give_up(from, warning);
  }

  template <typename Work>
  void run(Work work) {
    if (!codecs::completes(exit, work)) codecs::damaged(message);
  }

  std::string_view rest;
  std::string message;
  std::jmp_buf exit{};
  png_structp png;
  png_infop info;
};

}  // namespace

Picture codecs::decode_png(std::string_view bytes) {
  PngReader reader(bytes);
  png_structp png = reader.png;
  png_infop info = reader.info;
  reader.run([&] {
    png_set_crc_action(png, PNG_CRC_ERROR_QUIT, PNG_CRC_ERROR_QUIT);
    png_set_user_limits(png, kMaxPixels, kMaxPixels);
    png_read_info(png, info);
  });
  const int type = png_get_color_type(png, info);
  const bool alpha = (type & PNG_COLOR_MASK_ALPHA) != 0 || png_get_valid(png, info, PNG_INFO_tRNS) != 0;
  Picture picture(png_get_image_height(png, info), png_get_image_width(png, info),
                  ((type & PNG_COLOR_MASK_COLOR) != 0 ? 3 : 1) + (alpha ? 1 : 0),
                  png_get_bit_depth(png, info) == 16);
  reader.run([&] {
    png_set_expand(png);
    png_set_swap(png);
    const int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    if (png_get_channels(png, info) != picture.channels)
      png_error(png, "its transparency does not fit its colours");
    for (int64_t row = 0; row < passes * picture.height; ++row)
      png_read_row(png, picture.row(row % picture.height), nullptr);
    png_read_end(png, info);
  });
  png_uint_32 size = 0;
  if (png_bytep exif = nullptr; png_get_eXIf_1(png, info, &size, &exif) != 0)
    picture.orientation = exif_orientation({reinterpret_cast<const char*>(exif), size});
  return picture;
}

std::string encode_png(const Picture& picture) {
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(picture.width),
                  .height = static_cast<png_uint_32>(picture.height),
                  .format = (picture.channels >= 3 ? PNG_FORMAT_FLAG_COLOR : 0) |
                            (picture.has_alpha() ? PNG_FORMAT_FLAG_ALPHA : 0),
                  .flags = PNG_IMAGE_FLAG_FAST};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string bytes(size, '\0');
  if (png_image_write_to_memory(&image, bytes.data(), &size, 0, picture.row(0), 0, nullptr) == 0)
    invalid("cannot encode a picture of {}x{} pixels: {}", picture.width, picture.height, &image.message[0]);
  bytes.resize(size);
  return bytes;
}

}  // namespace vkfuse
