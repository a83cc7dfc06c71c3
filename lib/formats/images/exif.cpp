#include <algorithm>

#include "formats/images/picture.hpp"
#include "formats/reading.hpp"

// stb skips EXIF data. Damage to it never stops a picture from loading: the picture counts as upright.
namespace vkfuse {
namespace {

using namespace std::string_view_literals;

// Shorter, or empty, where the bytes end.
std::string_view part(std::string_view bytes, uint64_t at, uint64_t size) {
  return bytes.substr(std::min<uint64_t>(at, bytes.size()), size);
}

// A segment is 0xFF, a marker, and a length that counts itself.
std::string_view jpeg_exif(std::string_view bytes) {
  constexpr std::string_view kSignature = "Exif\0\0"sv;
  size_t at = 2;
  while (at + 4 <= bytes.size() && bytes[at] == '\xFF' && bytes[at + 1] != '\xDA') {
    if (bytes[at + 1] == '\xFF') {  // padding
      ++at;
      continue;
    }
    const uint64_t length = decode_unsigned(part(bytes, at + 2, 2), true);
    const std::string_view content = part(part(bytes, at + 2, length), 2, length);
    if (bytes[at + 1] == '\xE1' && content.starts_with(kSignature)) return content.substr(kSignature.size());
    at += 2 + length;
  }
  return {};
}

// A chunk is a length, a type, the content and a checksum.
std::string_view png_exif(std::string_view bytes) {
  for (size_t at = 8; at + 12 <= bytes.size();) {
    const uint64_t length = decode_unsigned(part(bytes, at, 4), true);
    if (part(bytes, at + 4, 4) == "eXIf") return part(bytes, at + 8, length);
    at += 12 + length;
  }
  return {};
}

}  // namespace

int exif_orientation(std::string_view bytes) {
  constexpr uint64_t kOrientationTag = 0x0112;
  constexpr uint64_t kEntryBytes = 12;
  const std::string_view format = picture_format(bytes);
  const std::string_view tiff = format == "JPEG" ? jpeg_exif(bytes) : format == "PNG" ? png_exif(bytes) : "";
  const auto number = [&](uint64_t at, uint64_t size) {
    return decode_unsigned(part(tiff, at, size), tiff.starts_with("MM"));
  };
  const uint64_t directory = number(4, 4);
  for (uint64_t i = 0; i < number(directory, 2); ++i) {
    const uint64_t entry = directory + 2 + i * kEntryBytes;
    const uint64_t value = number(entry + 8, 2);
    if (number(entry, 2) == kOrientationTag && value >= 1 && value <= 8) return static_cast<int>(value);
  }
  return 1;
}

}  // namespace vkfuse
