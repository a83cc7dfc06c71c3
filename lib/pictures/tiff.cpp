// libtiff's one call for pixels drops 16-bit precision and multiplies colours by alpha. So it serves only the
// colour spaces that need converting, and the others are read from their samples.

#include <lcms2.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/os/pages.hpp"
#include "pictures/codecs.hpp"
#include "pictures/tiff_file.hpp"

namespace vkfuse::codecs {
namespace {

struct TiffSamples {
  explicit TiffSamples(const TiffFile& file)
      : count(file.field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL)),
        bits(file.field<uint16_t>(TIFFTAG_BITSPERSAMPLE)),
        format(file.field<uint16_t>(TIFFTAG_SAMPLEFORMAT)),
        space(
            file.field<uint16_t>(TIFFTAG_PHOTOMETRIC, count < 3 ? PHOTOMETRIC_MINISBLACK : PHOTOMETRIC_RGB)),
        colours(space == PHOTOMETRIC_SEPARATED                            ? 4
                : space == PHOTOMETRIC_RGB || space == PHOTOMETRIC_CIELAB ? 3
                                                                          : 1) {
    uint16_t extras = 0;
    const uint16_t* kinds = nullptr;
    LIBTIFF(GetField)(file.get(), TIFFTAG_EXTRASAMPLES, &extras, &kinds);
    alpha = count > colours && (extras == 0 || kinds[0] != EXTRASAMPLE_UNSPECIFIED);
    premultiplied = extras > 0 && kinds[0] == EXTRASAMPLE_ASSOCALPHA;
    if (space == PHOTOMETRIC_PALETTE)
      LIBTIFF(GetField)(file.get(), TIFFTAG_COLORMAP, palette.data(), &palette[1], &palette[2]);
  }

  bool are_plain() const {
    const bool by_index = space == PHOTOMETRIC_PALETTE && palette[0] && bits <= 8;
    const bool by_level = space <= PHOTOMETRIC_RGB || space == PHOTOMETRIC_SEPARATED ||
                          (space == PHOTOMETRIC_CIELAB && bits == 8);
    const bool is_word = bits == 16 ? format != SAMPLEFORMAT_IEEEFP : bits == 32;
    return (by_index || by_level) && count >= colours && (is_word || 8 % bits == 0);
  }

  int64_t count;
  int64_t bits;
  uint16_t format;
  uint16_t space;
  int64_t colours;
  bool alpha = false;
  bool premultiplied = false;
  std::array<const uint16_t*, 3> palette{};
};

[[noreturn]] void refuse_levels(double level) {
  unsupported(
      "its samples, such as {:g}, are not levels from 0 to 255, and a TIFF does not say which is white; "
      "save it with 8 or 16 bits, or as a .npy file",
      level);
}

// Copies the samples of a strip or a tile. Those of 32 bits count as 8-bit levels, as Pillow writes them.
class TiffUnpacker {
 public:
  explicit TiffUnpacker(const TiffSamples& samples) : samples_(samples) {}

  uint32_t at(const std::byte* row, int64_t index) {
    if (samples_.bits <= 8) return packed_sample(reinterpret_cast<const uint8_t*>(row), index, samples_.bits);
    if (samples_.bits == 16) {
      if (samples_.format == SAMPLEFORMAT_INT && reinterpret_cast<const int16_t*>(row)[index] < 0)
        refuse_levels(reinterpret_cast<const int16_t*>(row)[index]);
      return reinterpret_cast<const uint16_t*>(row)[index];
    }
    const double level = samples_.format == SAMPLEFORMAT_IEEEFP
                             ? static_cast<double>(reinterpret_cast<const float*>(row)[index])
                             : reinterpret_cast<const int32_t*>(row)[index];
    if (!(level >= 0 && level < 256)) refuse_levels(level);
    highest_ = std::max(highest_, level);
    return static_cast<uint32_t>(level);
  }

  // Floats from 0 to 1 would come out black.
  void finish() const {
    if (samples_.format == SAMPLEFORMAT_IEEEFP && highest_ > 0 && highest_ < 2) refuse_levels(highest_);
  }

 private:
  const TiffSamples& samples_;
  double highest_ = 0;
};

template <typename Sample>
void read_tiff_pieces(const TiffFile& file, const TiffSamples& samples, const Picture& raw) {
  TIFF* tiff = file.get();
  const bool tiled = LIBTIFF(IsTiled)(tiff) != 0;
  const int64_t width = tiled ? file.field<uint32_t>(TIFFTAG_TILEWIDTH) : raw.width;
  const int64_t height = file.field<uint32_t>(tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP);
  const bool planar = file.field<uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
  const int64_t step = planar ? 1 : samples.count;
  check_picture_size(std::min(height, raw.height), width);
  const int64_t stride = (width * step * samples.bits + 7) / 8;
  const std::shared_ptr<std::byte> piece = allocate_pages(std::min(height, raw.height) * stride);
  const auto read = tiled ? LIBTIFF(ReadEncodedTile) : LIBTIFF(ReadEncodedStrip);
  TiffUnpacker unpacker(samples);
  uint32_t number = 0;
  for (int64_t plane = 0; plane < (planar ? raw.channels : 1); ++plane) {
    for (int64_t top = 0; top < raw.height; top += height) {
      for (int64_t left = 0; left < raw.width; left += width) {
        const int64_t rows = std::min(height, raw.height - top);
        TiffFile::check(read(tiff, number++, piece.get(), rows * stride) == rows * stride);
        for (int64_t y = 0; y < rows; ++y) {
          Sample* to = raw.row<Sample>(top + y) + left * raw.channels + plane;
          for (int64_t x = 0; x < std::min(width, raw.width - left); ++x, to += raw.channels) {
            for (int64_t i = 0; i < std::min(step, raw.channels); ++i)
              to[i] = unpacker.at(piece.get() + y * stride, x * step + i);
          }
        }
      }
    }
  }
  unpacker.finish();
}

// In place, for 8-bit samples with a white of D50.
void lab_to_srgb(const Picture& picture) {
  using Handle = std::unique_ptr<void, void (*)(void*)>;
  const auto close = [](void* profile) { cmsCloseProfile(profile); };
  const Handle lab(cmsCreateLab2Profile(nullptr), close);
  const Handle srgb(cmsCreate_sRGBProfile(), close);
  const auto extra = EXTRA_SH(static_cast<uint32_t>(picture.channels - 3));
  const Handle transform(cmsCreateTransform(lab.get(), TYPE_LabV2_8 | extra, srgb.get(), TYPE_RGB_8 | extra,
                                            INTENT_PERCEPTUAL, 0),
                         cmsDeleteTransform);
  if (!transform) throw std::bad_alloc();
  for (int64_t y = 0; y < picture.height; ++y) {
    auto* row = picture.row<uint8_t>(y);
    for (int64_t at = 0; at < picture.width * picture.channels; at += picture.channels) {
      row[at + 1] ^= 0x80U;  // signed in a TIFF
      row[at + 2] ^= 0x80U;
    }
    cmsDoTransform(transform.get(), row, row, picture.width);
  }
}

template <typename Sample>
Picture tiff_colours(const TiffSamples& samples, const Picture& raw) {
  constexpr uint32_t kFull = std::numeric_limits<Sample>::max();
  const uint32_t gain = samples.bits < 8 ? kFull / ((1U << samples.bits) - 1) : 1;
  if (samples.space == PHOTOMETRIC_CIELAB) lab_to_srgb(raw);
  const bool as_stored = samples.space == PHOTOMETRIC_MINISBLACK || samples.space == PHOTOMETRIC_RGB;
  if (as_stored && gain == 1 && !samples.premultiplied) return raw;
  const int64_t colours = samples.space <= PHOTOMETRIC_MINISBLACK ? 1 : 3;
  const int64_t channels = colours + (samples.alpha ? 1 : 0);
  Picture picture = channels == raw.channels ? raw : Picture(raw.height, raw.width, channels, raw.deep);
  for (int64_t at = 0; at < raw.height * raw.width; ++at) {
    const Sample* from = raw.row<Sample>(0) + at * raw.channels;
    std::array<uint32_t, 5> pixel{};
    for (int64_t i = 0; i < raw.channels; ++i) pixel[i] = from[i] * gain;
    const uint32_t alpha = pixel[samples.colours];
    for (int64_t i = 0; i < colours; ++i) {
      if (samples.space == PHOTOMETRIC_MINISWHITE) pixel[i] = kFull - pixel[i];
      if (samples.space == PHOTOMETRIC_PALETTE) pixel[i] = samples.palette[i][from[0]] >> 8;
      if (samples.space == PHOTOMETRIC_SEPARATED)
        pixel[i] = through_inks(kFull - pixel[i], kFull - pixel[3], kFull);
      if (samples.premultiplied && alpha > 0) pixel[i] = std::min(pixel[i] * kFull / alpha, kFull);
    }
    pixel[colours] = alpha;
    std::copy_n(pixel.begin(), channels, picture.row<Sample>(0) + at * channels);
  }
  return picture;
}

}  // namespace

Picture decode_tiff(std::string_view bytes) {
  const TiffFile file(bytes);
  const TiffSamples samples(file);
  const int64_t height = file.field<uint32_t>(TIFFTAG_IMAGELENGTH);
  const int64_t width = file.field<uint32_t>(TIFFTAG_IMAGEWIDTH);
  const int orientation = file.field<uint16_t>(TIFFTAG_ORIENTATION);
  const bool plain = samples.are_plain();
  Picture picture(height, width, plain ? samples.colours + (samples.alpha ? 1 : 0) : 4,
                  plain && samples.bits == 16);
  if (plain) {
    picture = picture.with_sample_type([&]<typename Sample>(Sample) {
      read_tiff_pieces<Sample>(file, samples, picture);
      return tiff_colours<Sample>(samples, picture);
    });
  } else {
    if (std::array<char, 1024> why{}; LIBTIFF(RGBAImageOK)(file.get(), why.data()) == 0)
      unsupported("a rare kind of TIFF ({}); convert it to PNG", why.data());
    TiffFile::check(LIBTIFF(ReadRGBAImageOriented)(file.get(), width, height, picture.row<uint32_t>(0),
                                                   orientation, 1) != 0);
  }
  picture.orientation = orientation >= 1 && orientation <= 8 ? orientation : 1;
  picture.has_more_pages = LIBTIFF(LastDirectory)(file.get()) == 0;
  return picture;
}

}  // namespace vkfuse::codecs
