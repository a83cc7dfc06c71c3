#include <algorithm>
#include <cmath>
#include <fstream>

#include "base/text.hpp"
#include "formats/image.hpp"
#include "formats/images/picture.hpp"
#include "formats/reading.hpp"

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

void check_choice(std::string_view setting, const std::string& value, const Names& choices) {
  if (value.empty() || std::count(choices.begin(), choices.end(), value) > 0) return;
  fail(ErrorKind::usage, "{} '{}' is not one of {}{}", setting, value, join(choices, ", "),
       did_you_mean(value, choices));
}

void check_settings(const Preprocess& preprocess) {
  constexpr int64_t kLargestSide = 1 << 16;
  check_choice("interpolation", preprocess.interpolation, {"bilinear", "bicubic"});
  check_choice("channels", preprocess.channels, {"rgb", "bgr", "grey"});
  check_choice("layout", preprocess.layout, {"nchw", "nhwc"});
  const auto crop = preprocess.crop.value_or(std::array<int64_t, 2>{1, 1});
  for (const int64_t side : {preprocess.resize.value_or(1), crop[0], crop[1]}) {
    if (side < 1 || side > kLargestSide)
      fail(ErrorKind::usage, "a size of {} is not from 1 to {}", side, kLargestSide);
  }
  for (const double mean : preprocess.mean) {
    if (!std::isfinite(mean)) fail(ErrorKind::usage, "a mean of {} is not finite", mean);
  }
  for (const double deviation : preprocess.std) {
    if (!std::isfinite(deviation) || deviation <= 0)
      fail(ErrorKind::usage, "a deviation of {} is not positive", deviation);
  }
}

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

Picture convert_channels(const Picture& picture, int64_t channels, const std::string& order, Names& notes) {
  if (!order.empty() && (order == "grey") != (channels == 1)) {
    fail(ErrorKind::usage, "channels '{}' do not fit an input with {} of them", order, channels);
  }
  const bool coloured = picture.channels >= 3;
  const bool has_alpha = picture.channels % 2 == 0;
  if (has_alpha && channels != 4) notes.emplace_back("dropped alpha");
  if (coloured != (channels > 1))
    notes.emplace_back(coloured ? "converted to grey" : "repeated grey in each colour");
  Picture result(picture.height, picture.width, channels);
  result.steps = picture.steps;
  for (int64_t y = 0; y < picture.height; ++y) {
    for (int64_t x = 0; x < picture.width; ++x) {
      std::array<float, 4> pixel{picture.at(y, x, 0), picture.at(y, x, coloured ? 1 : 0),
                                 picture.at(y, x, coloured ? 2 : 0),
                                 has_alpha ? picture.at(y, x, picture.channels - 1) : 1.0F};
      if (channels == 1 && coloured) pixel[0] = 0.299F * pixel[0] + 0.587F * pixel[1] + 0.114F * pixel[2];
      if (order == "bgr") std::swap(pixel[0], pixel[2]);
      std::copy_n(pixel.begin(), channels, &result.at(y, x, 0));
    }
  }
  return result;
}

// As torchvision's CenterCrop, which rounds a half to even, and pads what is too small.
ResizedAxis centred(int64_t size, int64_t count) {
  const double margin = static_cast<double>(size - count) / 2;
  return {size, static_cast<int64_t>(margin < 0 ? margin : std::nearbyint(margin)), count};
}

Picture fit_size(Picture picture, Frame frame, const Preprocess& preprocess, Names& notes) {
  if (const auto& crop = preprocess.crop) {
    if ((frame.height != 0 && frame.height != (*crop)[0]) ||
        (frame.width != 0 && frame.width != (*crop)[1])) {
      fail(ErrorKind::usage,
           "the crop is {} high and {} wide, which is not the size of the input; change it or leave it out",
           (*crop)[0], (*crop)[1]);
    }
    frame.height = (*crop)[0];
    frame.width = (*crop)[1];
  }
  // With neither a resize nor a crop, the whole picture is stretched to the input's size.
  int64_t height = frame.height != 0 && !preprocess.crop ? frame.height : picture.height;
  int64_t width = frame.width != 0 && !preprocess.crop ? frame.width : picture.width;
  if (preprocess.resize) {
    const int64_t shorter = std::min(picture.height, picture.width);
    height = *preprocess.resize * picture.height / shorter;
    width = *preprocess.resize * picture.width / shorter;
  }
  const ResizedAxis rows = centred(height, frame.height != 0 ? frame.height : height);
  const ResizedAxis columns = centred(width, frame.width != 0 ? frame.width : width);
  if (element_count({rows.count, columns.count}) > kMaxPixels) {
    unsupported("it would have {}x{} pixels; the limit is {}", columns.count, rows.count, kMaxPixels);
  }
  const bool cubic = preprocess.interpolation == "bicubic";
  const bool resized = height != picture.height || width != picture.width;
  const bool cropped = rows.count != height || columns.count != width;
  const bool padded = rows.count > height || columns.count > width;
  if (resized)
    notes.push_back(
        fmt::format("resized to {}x{} ({}, antialiased)", width, height, cubic ? "bicubic" : "bilinear"));
  if (cropped)
    notes.push_back(fmt::format("cropped the centre {}x{}{}", columns.count, rows.count,
                                padded ? ", padded with black" : ""));
  if (!resized && !cropped) return picture;
  return resize_picture(picture, rows, columns, cubic);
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

Tensor to_tensor(const Picture& picture, const Frame& frame, const Input& input, const Preprocess& preprocess,
                 Names& notes) {
  const bool bytes = input.dtype == DType::uint8;
  const bool normalized = !preprocess.mean.empty() || !preprocess.std.empty();
  if (bytes && normalized)
    fail(ErrorKind::usage, "'{}' is uint8, which takes no mean or deviation", input.name);
  const std::vector<double> mean = per_channel(preprocess.mean, 0, picture.channels, "mean");
  const std::vector<double> deviation = per_channel(preprocess.std, 1, picture.channels, "deviation");
  Shape shape{picture.height, picture.width};
  if (frame.has_channel_axis)
    shape.insert(frame.channels_last ? shape.end() : shape.begin(), picture.channels);
  if (input.dims.size() == 4) shape.insert(shape.begin(), 1);
  Tensor tensor({input.dtype, shape});
  const int64_t pixels = picture.height * picture.width;
  for (int64_t at = 0; at < pixels * picture.channels; ++at) {
    const int64_t channel = at % picture.channels;
    const double value = picture.values[at];
    tensor.set_double(frame.channels_last ? at : channel * pixels + at / picture.channels,
                      bytes ? std::round(value * 255) : (value - mean[channel]) / deviation[channel]);
  }
  notes.push_back(fmt::format("scaled to 0..{}", bytes ? 255 : 1));
  notes.push_back(normalized
                      ? fmt::format("normalized by mean {} and std {}", list_text(mean), list_text(deviation))
                      : "no mean or std");
  const std::string order = picture.channels == 1 ? "grey" : preprocess.channels == "bgr" ? "BGR" : "RGB";
  notes.push_back(fmt::format("{}{} as {}", order, picture.channels == 4 ? "A" : "",
                              frame.channels_last ? "NHWC" : "NCHW"));
  return tensor;
}

}  // namespace

bool is_image_file(const std::filesystem::path& path) {
  const std::string extension = extension_of(path);
  // Pictures that vkfuse cannot decode count too, so that the error speaks of pictures.
  for (const char* known :
       {".png", ".jpg", ".jpeg", ".bmp", ".gif", ".webp", ".tif", ".tiff", ".heic", ".avif"}) {
    if (extension == known) return true;
  }
  std::error_code ignored;
  if (is_raw_extension(extension)) return false;
  if (!std::filesystem::is_regular_file(path, ignored)) return false;  // a pipe can be read only once
  std::string start(4, '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  return !picture_format(start).empty();
}

LoadedTensor image_to_tensor(const std::filesystem::path& path, const Input& input,
                             const Preprocess& preprocess) {
  const FileBytes file = read_file(path);
  return within(path.string(), [&] {
    check_settings(preprocess);
    const Frame frame = frame_of(input, preprocess);
    Names notes;
    Picture picture =
        convert_channels(decode_picture(file.text(), notes), frame.channels, preprocess.channels, notes);
    picture = fit_size(std::move(picture), frame, preprocess, notes);
    Tensor tensor = to_tensor(picture, frame, input, preprocess, notes);
    return LoadedTensor{std::move(tensor), std::move(notes)};
  });
}

}  // namespace vkfuse
