#include "pictures/colours.hpp"

#include <algorithm>
#include <cstdio>
#include <limits>
#include <map>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/threads.hpp"

namespace vkfuse {

Colour parse_colour(const std::string& text) {
  static const std::map<std::string, Colour> named{{"white", {255, 255, 255}}, {"black", {0, 0, 0}},
                                                   {"grey", {128, 128, 128}},  {"gray", {128, 128, 128}},
                                                   {"red", {255, 0, 0}},       {"green", {0, 128, 0}},
                                                   {"blue", {0, 0, 255}}};
  if (const auto found = named.find(to_lower(text)); found != named.end()) return found->second;
  Colour colour{};
  int end = 0;
  const auto reads = [&](const char* format, auto*... levels) {
    end = 0;
    return std::sscanf(text.c_str(), format, levels..., &end) > 0 && end == std::ssize(text) &&
           std::ranges::max(colour) <= 255;
  };
  if (reads("%3u%n", colour.data())) return {colour[0], colour[0], colour[0]};
  if (reads("%3u ,%3u ,%3u%n", colour.data(), &colour[1], &colour[2])) return colour;
  if (text.size() == 7 && reads("#%2x%2x%2x%n", colour.data(), &colour[1], &colour[2])) return colour;
  fail(ErrorKind::usage, "'{}' is not a colour; write one as white, black, '#rrggbb', or R,G,B from 0 to 255",
       text);
}

Picture opaque(const Picture& picture, const Colour& background, bool as_grey) {
  const bool coloured = picture.channels >= 3;
  if (!picture.has_alpha() && !(coloured && as_grey)) return picture;
  const bool stays_grey = !coloured && std::ranges::min(background) == std::ranges::max(background);
  Picture result(picture.height, picture.width, as_grey || stays_grey ? 1 : 3, picture.deep);
  result.orientation = picture.orientation;
  picture.with_sample_type([&]<typename Sample>(Sample) {
    constexpr uint32_t kFull = std::numeric_limits<Sample>::max();
    for_ranges(picture.height, picture.width / 16, [&](int64_t begin, int64_t end) {
      const Sample* from = picture.row<Sample>(begin);
      for (Sample* to = result.row<Sample>(begin); to != result.row<Sample>(end); from += picture.channels) {
        Colour pixel{from[0], from[coloured ? 1 : 0], from[coloured ? 2 : 0]};
        const uint32_t alpha = picture.has_alpha() ? from[picture.channels - 1] : kFull;
        for (size_t i = 0; alpha < kFull && i < pixel.size(); ++i)
          pixel[i] = (pixel[i] * alpha + background[i] * (kFull / 255) * (kFull - alpha) + kFull / 2) / kFull;
        if (result.channels == 1)
          *to++ = grey_of(pixel);
        else
          to = std::copy(pixel.begin(), pixel.end(), to);
      }
    });
  });
  return result;
}

void premultiply(const Picture& picture, bool undo) {
  picture.with_sample_type([&]<typename Sample>(Sample) {
    constexpr uint32_t kFull = std::numeric_limits<Sample>::max();
    for (Sample* pixel = picture.row<Sample>(0); pixel != picture.row<Sample>(picture.height);
         pixel += picture.channels) {
      const uint32_t alpha = pixel[picture.channels - 1];
      for (int64_t i = 0; i < picture.channels - 1; ++i)
        pixel[i] = !undo        ? (pixel[i] * alpha + kFull / 2) / kFull
                   : alpha == 0 ? pixel[i]
                                : std::min(pixel[i] * kFull / alpha, kFull);
    }
  });
}

}  // namespace vkfuse
