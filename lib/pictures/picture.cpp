#include "pictures/picture.hpp"

#include <libexif/exif-data.h>

#include "base/os/pages.hpp"
#include "formats/reading.hpp"
#include "pictures/codecs.hpp"

namespace vkfuse {
namespace {

using namespace std::string_view_literals;

struct Codec {
  std::string_view format;
  size_t offset;  // of the signature
  std::vector<std::string_view> signatures;
  Picture (*decode)(std::string_view);
};

const Codec* codec_of(std::string_view bytes) {
  static const std::vector<Codec> all{
      {"JPEG", 0, {"\xFF\xD8\xFF"}, codecs::decode_jpeg},
      {"PNG", 0, {"\x89PNG"}, codecs::decode_png},
      {"WebP", 8, {"WEBPVP8"}, codecs::decode_webp},
      {"TIFF", 0, {"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv}, codecs::decode_tiff},
      {"GIF", 0, {"GIF87a", "GIF89a"}, codecs::decode_gif},
      {"BMP", 0, {"BM"}, codecs::decode_bmp},
      {"HEIF", 4, {"ftyphei", "ftyphev", "ftypmif", "ftypmsf", "ftypavi"}, codecs::decode_heif}};
  for (const Codec& codec : all) {
    for (const std::string_view signature : codec.signatures) {
      if (bytes.substr(std::min(codec.offset, bytes.size())).starts_with(signature)) return &codec;
    }
  }
  return nullptr;
}

}  // namespace

void check_picture_size(int64_t height, int64_t width) {
  if (height < 1 || width < 1) codecs::damaged("it has no pixels");
  if (height > kMaxPixels / width)
    unsupported("{}x{} pixels are too many; the limit is {}", width, height, kMaxPixels);
}

Picture::Picture(int64_t rows, int64_t columns, int64_t samples, bool sixteen_bits)
    : height(rows), width(columns), channels(samples), deep(sixteen_bits) {
  check_picture_size(height, width);
  samples_ = allocate_pages(height * width * channels * (deep ? 2 : 1));
}

std::string_view picture_format(std::string_view bytes) {
  const Codec* codec = codec_of(bytes);
  return codec ? codec->format : "";
}

Picture decode_picture(std::string_view bytes) {
  if (const Codec* codec = codec_of(bytes)) return codec->decode(bytes);
  reject_stand_in(bytes);
  invalid("not a JPEG, PNG, WebP, TIFF, GIF, BMP, HEIF or AVIF picture; convert it to one of those");
}

void codecs::damaged(std::string_view cause) { invalid("the picture is truncated or damaged: {}", cause); }

int codecs::exif_orientation(std::string_view exif) {
  constexpr std::string_view kSignature = "Exif\0\0"sv;
  const std::string block = std::string(exif.starts_with(kSignature) ? "" : kSignature).append(exif);
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> data(
      exif_data_new_from_data(reinterpret_cast<const unsigned char*>(block.data()), block.size()),
      exif_data_unref);
  const ExifEntry* entry =
      data ? exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (!entry || !entry->data || entry->size < 2) return 1;
  const ExifByteOrder order = exif_data_get_byte_order(data.get());
  const auto value = entry->format == EXIF_FORMAT_LONG && entry->size >= 4
                         ? exif_get_long(entry->data, order)
                         : exif_get_short(entry->data, order);
  return value >= 1 && value <= 8 ? static_cast<int>(value) : 1;
}

}  // namespace vkfuse
