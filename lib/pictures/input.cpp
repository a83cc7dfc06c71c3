#include "pictures/input.hpp"

#include <algorithm>
#include <cmath>
#include <fstream>

#include "base/text.hpp"
#include "formats/reading.hpp"
#include "pictures/colours.hpp"
#include "pictures/resize.hpp"

namespace vkfuse {
namespace {

// What an input asks of a picture. A size of 0 is open.
struct Frame {
  bool channels_last = false;
  bool has_channel_axis = true;
  int64_t channels = 0;
  int64_t height = 0;
  int64_t width = 0;
};

bool is_channel_count(int64_t size) { return size == 1 || size == 3 || size == 4; }

Frame frame_of(const Input& input, const Preprocess& preprocess) {
  Shape sizes;
  for (const Dim& dim : input.dims)
    sizes.push_back(std::holds_alternative<int64_t>(dim) ? std::get<int64_t>(dim) : 0);
  if (sizes.size() == 4) {
    if (sizes[0] > 1)
      invalid("'{}' is {}, a batch of {}, and this is one picture", input.name, declared_type(input),
              sizes[0]);
    sizes.erase(sizes.begin());
  }
  if (sizes.size() == 2) sizes.insert(sizes.begin(), 1);
  const bool typed = is_float(input.dtype) || input.dtype == DType::uint8;
  if (sizes.size() == 3 && typed) {
    const bool last = input.dims.size() > 2 &&
                      (preprocess.layout.empty() ? !is_channel_count(sizes[0]) && is_channel_count(sizes[2])
                                                 : preprocess.layout == "nhwc");
    if (last) std::rotate(sizes.begin(), sizes.begin() + 2, sizes.end());
    // Of rank 3, [batch, height, width] is as likely as open channels, and one grey plane fits both.
    if (sizes[0] == 0)
      sizes[0] =
          preprocess.channels == "grey" || (input.dims.size() == 3 && preprocess.channels.empty()) ? 1 : 3;
    const bool one_row = input.dims.size() == 2 && sizes[1] <= 1 && sizes[2] != 0;  // a batch of vectors
    if (is_channel_count(sizes[0]) && !one_row)
      return {last, input.dims.size() > 2, sizes[0], sizes[1], sizes[2]};
  }
  invalid(
      "'{}' is {}, which is no picture{}: that needs floats or uint8, a height, a width, and 1, 3 or 4 "
      "channels",
      input.name, declared_type(input), preprocess.layout.empty() ? "" : " in layout " + preprocess.layout);
}

void note_reading(std::string_view format, const Picture& picture, const Frame& frame,
                  const Preprocess& preprocess, Names& notes) {
  constexpr std::array<std::string_view, 4> kChannels{"grey", "grey and alpha", "RGB", "RGBA"};
  notes.push_back(fmt::format("read {} {}x{}, {}-bit {}", format, picture.width, picture.height,
                              picture.deep ? 16 : 8, kChannels.at(picture.channels - 1)));
  if (picture.orientation != 1)
    notes.push_back(fmt::format("turned upright from EXIF orientation {}", picture.orientation));
  if (picture.has_alpha() && frame.channels != 4)
    notes.push_back("laid on " + preprocess.background_colour());
  if (const bool coloured = picture.channels >= 3; coloured != (frame.channels > 1))
    notes.emplace_back(coloured ? "converted to grey" : "repeated grey in each colour");
}

Picture fit_size(const Picture& picture, const PictureGeometry& geometry, const Preprocess& preprocess,
                 Names& notes) {
  const auto& [rows, columns] = geometry;
  const bool cubic = preprocess.interpolation == "bicubic";
  const bool resized = rows.resized != rows.source || columns.resized != columns.source;
  if (resized)
    notes.push_back(fmt::format("resized to {}x{} ({}, antialiased)", columns.resized, rows.resized,
                                cubic ? "bicubic" : "bilinear"));
  if (rows.count < rows.resized || columns.count < columns.resized)
    notes.push_back(fmt::format("cropped the centre {}x{}", columns.count, rows.count));
  if (rows.count > rows.resized || columns.count > columns.resized)
    notes.push_back(
        fmt::format("padded to {}x{} with {}", columns.count, rows.count, preprocess.pad_colour()));
  const bool blends_alpha = resized && picture.has_alpha();
  if (blends_alpha) premultiply(picture, false);
  Picture result = resize_picture(picture, geometry, cubic);
  if (blends_alpha) premultiply(result, true);
  return result;
}

std::vector<double> per_channel(std::vector<double> values, double fallback, int64_t channels,
                                std::string_view what) {
  if (values.size() <= 1) values.resize(channels, values.empty() ? fallback : values[0]);
  if (std::ssize(values) != channels) {
    fail(ErrorKind::usage, "the {} has {} values, but the input has {} channels", what, values.size(),
         channels);
  }
  return values;
}

std::string list_text(const std::vector<double>& values) {
  Names parts;
  for (const double value : values) parts.push_back(fmt::format("{:.4g}", value));
  return join(parts, ",");
}

// For each channel of the input, the element that each level becomes.
std::vector<Tensor> level_tables(const Picture& picture, const Frame& frame, const Input& input,
                                 const Preprocess& preprocess, Names& notes) {
  const bool bytes = input.dtype == DType::uint8;
  const bool normalized = !preprocess.mean.empty() || !preprocess.std.empty();
  if (bytes && normalized)
    fail(ErrorKind::usage, "'{}' is uint8, which takes no mean or deviation", input.name);
  const std::vector<double> mean = per_channel(preprocess.mean, 0, frame.channels, "mean");
  const std::vector<double> deviation = per_channel(preprocess.std, 1, frame.channels, "deviation");
  const int64_t levels = picture.deep ? 65536 : 256;
  std::vector<Tensor> tables;
  for (int64_t channel = 0; channel < frame.channels; ++channel) {
    Tensor& table = tables.emplace_back(TensorType{input.dtype, {levels}});
    for (int64_t level = 0; level < levels; ++level) {
      const double share = static_cast<double>(level) / static_cast<double>(levels - 1);
      table.set_double(level, bytes ? static_cast<double>(level * 256 / levels)
                                    : (share - mean[channel]) / deviation[channel]);
    }
  }
  notes.push_back(fmt::format("scaled to 0..{}", bytes ? 255 : 1));
  notes.push_back(normalized
                      ? fmt::format("normalized by mean {} and std {}", list_text(mean), list_text(deviation))
                      : "no mean or std");
  const std::string order = frame.channels == 1 ? "grey" : preprocess.channels == "bgr" ? "BGR" : "RGB";
  notes.push_back(fmt::format("{}{} as {}", order, frame.channels == 4 ? "A" : "",
                              frame.channels_last ? "NHWC" : "NCHW"));
  return tables;
}

// Writes one channel of the input, whose elements are `step` apart, with `padding` around the picture.
// `source` is the picture's channel, or negative for an alpha that it lacks.
template <typename Sample, typename Element>
void fill_channel(const Picture& picture, int64_t source, const PictureGeometry& geometry, uint32_t padding,
                  std::span<const Element> table, Element* to, int64_t step) {
  const auto& [rows, columns] = geometry;
  const int64_t stored_row = picture.width * picture.channels;
  const int64_t down = picture.swaps_axes() ? picture.channels : stored_row;
  const int64_t across = picture.swaps_axes() ? stored_row : picture.channels;
  const Element outside = table[padding * (table.size() / 255)];
  const Sample* samples = picture.row<Sample>(0);
  for (int64_t y = rows.first; y < rows.first + rows.count; ++y) {
    for (int64_t x = columns.first; x < columns.first + columns.count; ++x, to += step) {
      const bool inside = source >= 0 && y >= 0 && y < rows.resized && x >= 0 && x < columns.resized;
      *to = inside ? table[samples[(y - rows.begin()) * down + (x - columns.begin()) * across + source]]
                   : outside;
    }
  }
}

Tensor to_tensor(const Picture& picture, const PictureGeometry& geometry, const Frame& frame,
                 const Input& input, const Preprocess& preprocess, Names& notes) {
  const std::vector<Tensor> tables = level_tables(picture, frame, input, preprocess, notes);
  Shape shape{geometry.rows.count, geometry.columns.count};
  const int64_t pixels = element_count(shape);
  if (frame.has_channel_axis) shape.insert(frame.channels_last ? shape.end() : shape.begin(), frame.channels);
  if (input.dims.size() == 4) shape.insert(shape.begin(), 1);
  Tensor tensor({input.dtype, shape});
  const Colour pad = parse_colour(preprocess.pad_colour());
  for (int64_t channel = 0; channel < frame.channels; ++channel) {
    const int64_t colour = preprocess.channels == "bgr" && channel < 3 ? 2 - channel : channel;
    const int64_t source = colour == 3            ? (picture.has_alpha() ? picture.channels - 1 : -1)
                           : picture.channels < 3 ? 0
                                                  : colour;
    const uint32_t padding = colour == 3           ? (source < 0 ? 255 : 0)
                             : frame.channels == 1 ? grey_of(pad)
                                                   : pad.at(colour);
    const auto fill = [&]<typename Element>(Element) {
      picture.with_sample_type([&]<typename Sample>(Sample) {
        fill_channel<Sample>(
            picture, source, geometry, padding, tables[channel].values<Element>(),
            &tensor.writable_values<Element>()[frame.channels_last ? channel : channel * pixels],
            frame.channels_last ? frame.channels : 1);
      });
    };
    switch (size_of(input.dtype)) {
      case 1: fill(uint8_t{}); break;
      case 2: fill(uint16_t{}); break;
      case 4: fill(float{}); break;
      default: fill(double{});
    }
  }
  return tensor;
}

}  // namespace

bool is_picture_file(const std::filesystem::path& path) {
  const std::string extension = extension_of(path);
  if (is_among(extension, {".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".webp", ".tif", ".tiff",
                           ".heic", ".heif", ".avif"}))
    return true;
  std::error_code ignored;
  if (is_raw_extension(extension)) return false;
  if (!std::filesystem::is_regular_file(path, ignored)) return false;  // a pipe can be read only once
  std::string start(32, ' ');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  const std::string_view format = picture_format(start);
  // Text may begin with BM too, but has no zeros where that header's size stands.
  return !format.empty() && (format != "BMP" || start[17] == '\0');
}

LoadedPicture read_picture(const std::filesystem::path& path, const Input& input,
                           const Preprocess& preprocess) {
  FileBytes file = read_file(path);
  return within(path.string(), [&] {
    const Frame frame = frame_of(input, preprocess);
    if (!preprocess.channels.empty() && (preprocess.channels == "grey") != (frame.channels == 1))
      fail(ErrorKind::usage, "channels '{}' do not fit an input with {} of them", preprocess.channels,
           frame.channels);
    Picture picture = decode_picture(file.text());
    LoadedPicture loaded{.has_more_pages = picture.has_more_pages};
    note_reading(picture_format(file.text()), picture, frame, preprocess, loaded.notes);
    file = {};
    if (frame.channels != 4)
      picture = opaque(picture, parse_colour(preprocess.background_colour()), frame.channels == 1);
    const bool swapped = picture.swaps_axes();
    loaded.geometry =
        fit_picture({swapped ? picture.width : picture.height, swapped ? picture.height : picture.width},
                    {frame.height, frame.width}, preprocess);
    picture = fit_size(picture, loaded.geometry, preprocess, loaded.notes);
    loaded.tensor = to_tensor(picture, loaded.geometry, frame, input, preprocess, loaded.notes);
    return loaded;
  });
}

}  // namespace vkfuse
