#include "pictures/preprocess.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"
#include "formats/metadata.hpp"
#include "pictures/colours.hpp"

namespace vkfuse {
namespace {

std::map<std::string, Preprocess, std::less<>> presets() {
  constexpr double kStep = 1.0 / 255;
  return {
      {"imagenet",
       {.resize = 256, .resize_is_for = 224, .mean = {0.485, 0.456, 0.406}, .std = {0.229, 0.224, 0.225}}},
      {"clip",
       {.resize = 224,
        .resize_is_for = 224,
        .interpolation = "bicubic",
        .mean = {0.48145466, 0.4578275, 0.40821073},
        .std = {0.26862954, 0.26130258, 0.27577711}}},
      {"inception", {.mean = {0.5}, .std = {0.5}}},
      {"unit", {}},
      {"raw", {.std = {kStep}}},
  };
}

constexpr std::array<std::pair<const char*, std::string Preprocess::*>, 6> kWordSettings{
    {{"fit", &Preprocess::fit},
     {"interpolation", &Preprocess::interpolation},
     {"channels", &Preprocess::channels},
     {"layout", &Preprocess::layout},
     {"background", &Preprocess::background},
     {"pad", &Preprocess::pad}}};

// A resize and a fit each decide the size, so the later replaces the earlier. Only a crop goes with a resize.
void overlay(Preprocess& base, const Preprocess& overrides) {
  if (overrides.resize || (!overrides.fit.empty() && overrides.fit != "crop")) {
    base.resize = overrides.resize;
    base.resize_is_for = overrides.resize_is_for;
    if (base.fit != "crop") base.fit.clear();
  }
  if (overrides.crop) base.crop = overrides.crop;
  if (overrides.multiple_of) base.multiple_of = overrides.multiple_of;
  for (const auto& [key, member] : kWordSettings) {
    if (!(overrides.*member).empty()) base.*member = overrides.*member;
  }
  if (!overrides.mean.empty()) base.mean = overrides.mean;
  if (!overrides.std.empty()) base.std = overrides.std;
}

std::vector<double> one_or_more(const JsonValue& json) {
  return json.is_list() ? json.numbers() : std::vector{json.number()};
}

void check_choice(std::string_view setting, const std::string& value, const Names& choices) {
  if (value.empty() || std::count(choices.begin(), choices.end(), value) > 0) return;
  fail(ErrorKind::usage, "{} '{}' is not one of {}{}", setting, value, join(choices, ", "),
       did_you_mean(value, choices));
}

// Whether the other of the two is in those units as well cannot be known.
[[noreturn]] void refuse_byte_levels(std::string_view setting, double value) {
  fail(ErrorKind::usage,
       "a {} of {} is for pixels from 0 to 255, but they run from 0 to 1 here; divide both the mean and the "
       "deviation by 255, which gives {:.6g}, and {:.6g} for a deviation of 1",
       setting, value, value / 255, 1.0 / 255);
}

void check_settings(const Preprocess& preprocess) {
  constexpr double kLargestDeviation = 4;
  constexpr int64_t kLargestSide = 1 << 16;
  check_choice("interpolation", preprocess.interpolation, {"bilinear", "bicubic"});
  check_choice("channels", preprocess.channels, {"rgb", "bgr", "grey"});
  check_choice("fit", preprocess.fit, {"stretch", "crop", "letterbox"});
  parse_colour(preprocess.background_colour());
  parse_colour(preprocess.pad_colour());
  check_choice("layout", preprocess.layout, {"nchw", "nhwc"});
  const auto crop = preprocess.crop.value_or(std::array<int64_t, 2>{1, 1});
  for (const int64_t side :
       {preprocess.resize.value_or(1), preprocess.multiple_of.value_or(1), crop[0], crop[1]}) {
    if (side < 1 || side > kLargestSide)
      fail(ErrorKind::usage, "a size of {} is not from 1 to {}", side, kLargestSide);
  }
  for (const double mean : preprocess.mean) {
    if (!std::isfinite(mean)) fail(ErrorKind::usage, "a mean of {} is not finite", mean);
    if (mean > 1) refuse_byte_levels("mean", mean);
  }
  for (const double deviation : preprocess.std) {
    if (!std::isfinite(deviation) || deviation <= 0)
      fail(ErrorKind::usage, "a deviation of {} is not positive", deviation);
    if (deviation > kLargestDeviation) refuse_byte_levels("deviation", deviation);
  }
}

}  // namespace

std::string Preprocess::background_colour() const { return background.empty() ? "white" : background; }

// Detectors of the YOLO family are trained on this grey.
std::string Preprocess::pad_colour() const {
  return !pad.empty() ? pad : fit == "letterbox" ? "114,114,114" : "black";
}

Preprocess read_preprocess(const JsonValue& json) {
  json.allow_keys({"resize", "crop", "interpolation", "channels", "layout", "mean", "std", "fit",
                   "multiple_of", "background", "pad"});
  Preprocess preprocess;
  if (const auto resize = json.find("resize")) preprocess.resize = resize->integer();
  if (const auto crop = json.find("crop")) {
    const Ints sizes = crop->is_list() ? crop->integers() : Ints(2, crop->integer());
    if (sizes.size() != 2) invalid("'crop' must be a height and a width");
    preprocess.crop = {sizes[0], sizes[1]};
  }
  if (const auto unit = json.find("multiple_of")) preprocess.multiple_of = unit->integer();
  for (const auto& [key, member] : kWordSettings) {
    if (const auto word = json.find(key)) preprocess.*member = word->string();
  }
  if (const auto mean = json.find("mean")) preprocess.mean = one_or_more(*mean);
  if (const auto deviation = json.find("std")) preprocess.std = one_or_more(*deviation);
  return preprocess;
}

Names preprocess_presets() {
  Names names;
  for (const auto& preset : presets()) names.push_back(preset.first);
  return names;
}

Preprocess preprocessing_for(const Graph& graph, const std::string& preset, const Preprocess& overrides) {
  Preprocess settings = within("the model's metadata 'vkfuse.preprocess'", [&] {
    const std::optional<JsonValue> entry = metadata_entry(graph, "vkfuse.preprocess");
    return entry ? read_preprocess(*entry) : Preprocess{};
  });
  if (!preset.empty()) {
    check_choice("preset", preset, preprocess_presets());
    Preprocess named = presets().at(preset);
    if ((overrides.channels.empty() ? settings : overrides).channels == "bgr") {
      std::ranges::reverse(named.mean);
      std::ranges::reverse(named.std);
    }
    settings.mean.clear();
    settings.std.clear();
    overlay(settings, named);
  }
  overlay(settings, overrides);
  check_settings(settings);
  return settings;
}

}  // namespace vkfuse
