#include "formats/preprocess.hpp"

#include <algorithm>
#include <charconv>

#include "base/text.hpp"
#include "formats/json/value.hpp"
#include "formats/reading.hpp"

namespace vkfuse {
namespace {

std::map<std::string, Preprocess, std::less<>> presets() {
  constexpr double kStep = 1.0 / 255;
  return {
      {"imagenet", {.resize = 256, .mean = {0.485, 0.456, 0.406}, .std = {0.229, 0.224, 0.225}}},
      {"clip",
       {.resize = 224,
        .interpolation = "bicubic",
        .mean = {0.48145466, 0.4578275, 0.40821073},
        .std = {0.26862954, 0.26130258, 0.27577711}}},
      {"inception", {.mean = {0.5}, .std = {0.5}}},
      {"unit", {}},
      {"raw", {.std = {kStep}}},
  };
}

std::optional<Json> metadata_entry(const Graph& graph, const std::string& key) {
  if (graph.metadata.empty()) return std::nullopt;
  const Json metadata = Json::parse(graph.metadata);
  const std::optional<Json> entry = metadata.is_object() ? metadata.find(key) : std::nullopt;
  return entry && entry->is_string() ? Json::parse(entry->string()) : entry;
}

std::vector<double> one_or_more(const Json& json) {
  return json.is_list() ? json.numbers() : std::vector{json.number()};
}

Preprocess read_preprocess(const Json& json) {
  json.allow_keys({"resize", "crop", "interpolation", "channels", "layout", "mean", "std"});
  Preprocess preprocess;
  if (const auto resize = json.find("resize")) preprocess.resize = resize->integer();
  if (const auto crop = json.find("crop")) {
    const Ints sizes = crop->is_list() ? crop->integers() : Ints(2, crop->integer());
    if (sizes.size() != 2) invalid("'crop' must be a height and a width");
    preprocess.crop = {sizes[0], sizes[1]};
  }
  if (const auto interpolation = json.find("interpolation"))
    preprocess.interpolation = interpolation->string();
  if (const auto channels = json.find("channels")) preprocess.channels = channels->string();
  if (const auto layout = json.find("layout")) preprocess.layout = layout->string();
  if (const auto mean = json.find("mean")) preprocess.mean = one_or_more(*mean);
  if (const auto deviation = json.find("std")) preprocess.std = one_or_more(*deviation);
  return preprocess;
}

// A list, or an object from class numbers to a label or to a list that ends in one. A Hugging Face
// configuration holds such an object.
Names labels_from_json(const Json& json) {
  if (json.is_list()) return json.strings();
  const auto members = json.find("id2label").value_or(json).members();
  Names labels(members.size());
  for (const auto& [key, value] : members) {
    size_t index = labels.size();
    std::from_chars(key.data(), key.data() + key.size(), index);
    if (index >= labels.size() || key != std::to_string(index))
      invalid("'{}' is not a class number below {}", key, labels.size());
    labels[index] = value.is_list() && !value.list().empty() ? value.list().back().string() : value.string();
  }
  return labels;
}

Names labels_from_lines(const std::string& text) {
  Names labels = split_lines(text);
  for (std::string& label : labels) {
    label.erase(label.find_last_not_of(" \t") + 1);
    label.erase(0, label.find_first_not_of(" \t"));
  }
  while (!labels.empty() && labels.back().empty()) labels.pop_back();
  return labels;
}

// A label may begin with a bracket too, as "[PAD]" does.
bool looks_like_json(const std::string& text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const size_t first = text.find_first_not_of(kSpace);
  if (first == std::string::npos || (text[first] != '[' && text[first] != '{')) return false;
  const size_t second = text.find_first_not_of(kSpace, first + 1);
  return second != std::string::npos && text[second] == '"';
}

}  // namespace

Preprocess overlay(Preprocess base, const Preprocess& overrides) {
  if (overrides.resize) base.resize = overrides.resize;
  if (overrides.crop) base.crop = overrides.crop;
  if (!overrides.interpolation.empty()) base.interpolation = overrides.interpolation;
  if (!overrides.channels.empty()) base.channels = overrides.channels;
  if (!overrides.layout.empty()) base.layout = overrides.layout;
  if (!overrides.mean.empty()) base.mean = overrides.mean;
  if (!overrides.std.empty()) base.std = overrides.std;
  return base;
}

Names preprocess_presets() {
  Names names;
  for (const auto& preset : presets()) names.push_back(preset.first);
  return names;
}

Preprocess preprocess_preset(std::string_view name) {
  const auto all = presets();
  if (const auto found = all.find(name); found != all.end()) return found->second;
  fail(ErrorKind::usage, "preset '{}' is not one of {}{}", name, join(preprocess_presets(), ", "),
       did_you_mean(name, preprocess_presets()));
}

std::optional<Preprocess> model_preprocess(const Graph& graph) {
  return within("the model's metadata 'vkfuse.preprocess'", [&] {
    const std::optional<Json> entry = metadata_entry(graph, "vkfuse.preprocess");
    return entry ? std::optional(read_preprocess(*entry)) : std::nullopt;
  });
}

Names model_labels(const Graph& graph) {
  return within("the model's metadata 'vkfuse.labels'", [&] {
    const std::optional<Json> entry = metadata_entry(graph, "vkfuse.labels");
    return entry ? labels_from_json(*entry) : Names();
  });
}

Names read_labels(const std::filesystem::path& path) {
  const FileBytes file = read_file(path);
  return within(path.string(), [&] {
    reject_stand_in(file.text());
    const std::string text = decode_text(file.text());
    Names labels = extension_of(path) == ".json" || looks_like_json(text)
                       ? labels_from_json(Json::parse(text))
                       : labels_from_lines(text);
    if (labels.empty()) invalid("it holds no labels");
    return labels;
  });
}

}  // namespace vkfuse
