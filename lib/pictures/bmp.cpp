// BMP has no library of its own that distributions carry, and is simple enough to need none.

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "formats/reading.hpp"
#include "pictures/codecs.hpp"

namespace vkfuse::codecs {
namespace {

constexpr uint64_t kFileHeaderBytes = 14;
constexpr uint64_t kOs2HeaderBytes = 12;
constexpr uint64_t kOs2LongHeaderBytes = 64;
enum Compression : uint64_t { kPlain, kRuns8, kRuns4, kMasks, kMasksWithAlpha = 6 };

std::string_view bmp_part(std::string_view bytes, uint64_t at, uint64_t size) {
  if (at > bytes.size() || size > bytes.size() - at) damaged("the file ends early");
  return bytes.substr(at, size);
}

struct BmpHeader {
  int64_t width = 0;
  int64_t height = 0;
  bool top_down = false;
  int64_t bits = 0;
  uint64_t compression = kPlain;
  std::array<uint32_t, 4> masks{};  // red, green, blue and alpha
  std::array<std::array<uint8_t, 3>, 256> palette{};
  std::string_view pixels;

  explicit BmpHeader(std::string_view bytes) {
    const uint64_t size = decode_unsigned(bmp_part(bytes, kFileHeaderBytes, 4));
    const std::string_view info = bmp_part(bytes, kFileHeaderBytes, size);
    if (size != kOs2HeaderBytes && size < 16) damaged("its header is too short");
    // OS/2's second header may stop after any field.
    const auto field = [&](uint64_t at, uint64_t length) {
      return at + length <= size ? decode_unsigned(info.substr(at, length)) : 0;
    };
    const bool os2 = size == kOs2HeaderBytes;
    width = static_cast<int32_t>(field(4, os2 ? 2 : 4));
    const int64_t rows = static_cast<int32_t>(os2 ? field(6, 2) : field(8, 4));
    height = std::abs(rows);
    top_down = rows < 0;
    bits = static_cast<int64_t>(field(os2 ? 10 : 14, 2));
    compression = field(16, 4);
    const bool masked =
        (compression == kMasks || compression == kMasksWithAlpha) && size != kOs2LongHeaderBytes;
    const bool known = masked ? bits == 16 || bits == 24 || bits == 32
                       : compression == kPlain
                           ? bits == 24 || (std::has_single_bit<uint64_t>(bits) && bits <= 32)
                           : (compression == kRuns8 && bits == 8) || (compression == kRuns4 && bits == 4);
    if (!known)
      unsupported("a rare kind of BMP, with {} bits and compression {}; convert it to PNG", bits,
                  compression);

    masks = bits == 16 ? std::array<uint32_t, 4>{0x7C00, 0x3E0, 0x1F}
                       : std::array<uint32_t, 4>{0xFF0000, 0xFF00, 0xFF};
    for (uint64_t i = 0; masked && i < (size >= 56 || compression == kMasksWithAlpha ? 4 : 3); ++i)
      masks.at(i) = static_cast<uint32_t>(decode_unsigned(bmp_part(bytes, kFileHeaderBytes + 40 + 4 * i, 4)));
    if (masks == std::array<uint32_t, 4>{}) masks = {0xFF0000, 0xFF00, 0xFF, 0xFF000000};

    const uint64_t table = kFileHeaderBytes + size;
    const uint64_t entry = os2 ? 3 : 4;
    const uint64_t colours = bits > 8 ? 0 : field(32, 4) != 0 ? field(32, 4) : uint64_t{1} << bits;
    uint64_t start = decode_unsigned(bytes.substr(10, 4));
    if (start <= table) start = table + colours * entry;  // some writers leave the palette out of the offset
    pixels = bytes.substr(bmp_part(bytes, 0, start).size());
    for (uint64_t i = 0; i < std::min<uint64_t>({colours, palette.size(), (start - table) / entry}); ++i)
      std::reverse_copy(&bytes[table + i * entry], &bytes[table + i * entry] + 3, palette.at(i).begin());
  }

  uint8_t* row(const Picture& picture, int64_t stored) const {
    return picture.row(top_down ? stored : height - 1 - stored);
  }
};

void read_bmp_rows(const BmpHeader& header, const Picture& picture) {
  const int64_t stride = (header.width * header.bits + 31) / 32 * 4;
  bmp_part(header.pixels, (header.height - 1) * stride, (header.width * header.bits + 7) / 8);
  for (int64_t y = 0; y < header.height; ++y) {
    const auto* from = reinterpret_cast<const uint8_t*>(header.pixels.data()) + y * stride;
    uint8_t* to = header.row(picture, y);
    for (int64_t x = 0; x < header.width; ++x, to += picture.channels) {
      if (header.bits <= 8) {
        std::memcpy(to, header.palette[packed_sample(from, x, header.bits)].data(), 3);
        continue;
      }
      uint32_t word = 0;
      std::memcpy(&word, from + x * header.bits / 8, header.bits / 8);
      for (int64_t channel = 0; channel < picture.channels; ++channel) {
        const uint32_t mask = header.masks[channel];
        to[channel] = mask == 0 ? 0 : uint64_t{word & mask} * 255 / mask;
      }
    }
  }
}

// Pixels that the runs pass over have the first colour.
void read_bmp_runs(const BmpHeader& header, const Picture& picture) {
  enum Escape { kEndOfRow, kEndOfPicture, kMove };
  size_t at = 0;
  const auto take = [&](size_t count) {
    return reinterpret_cast<const uint8_t*>(
        bmp_part(header.pixels, std::exchange(at, at + count), count).data());
  };
  for (int64_t i = 0; i < header.height * header.width; ++i)
    std::memcpy(picture.row(0) + 3 * i, header.palette[0].data(), 3);
  for (int64_t x = 0, y = 0; y < header.height && (y < header.height - 1 || x < header.width);) {
    const uint8_t* pair = take(2);
    const bool repeats = pair[0] > 0;
    if (!repeats && pair[1] <= kMove) {
      if (pair[1] == kEndOfPicture) return;
      const uint8_t* step = pair[1] == kMove ? take(2) : nullptr;
      x = step ? x + step[0] : 0;
      y += step ? step[1] : 1;
      continue;
    }
    const int64_t count = repeats ? pair[0] : pair[1];
    const uint8_t* indices = repeats ? pair + 1 : take((count * header.bits + 15) / 16 * 2);
    for (int64_t i = 0; i < count && x < header.width; ++i, ++x) {
      const uint32_t index = packed_sample(indices, repeats ? i % (8 / header.bits) : i, header.bits);
      std::memcpy(header.row(picture, y) + 3 * x, header.palette[index].data(), 3);
    }
  }
}

}  // namespace

Picture decode_bmp(std::string_view bytes) {
  const BmpHeader header(bytes);
  Picture picture(header.height, header.width, header.masks[3] != 0 ? 4 : 3);
  (header.compression == kRuns8 || header.compression == kRuns4 ? read_bmp_runs : read_bmp_rows)(header,
                                                                                                 picture);
  return picture;
}

}  // namespace vkfuse::codecs
