#pragma once

#include <array>
#include <optional>
#include <vector>

#include "formats/json/value.hpp"
#include "graph/graph.hpp"

namespace vkfuse {

// How a picture becomes a tensor. What is left unset follows from the model's input. The names are those of
// the model's "vkfuse.preprocess" metadata, and docs/inputs.md gives their meaning.
struct Preprocess {
  std::optional<int64_t> resize;
  std::optional<int64_t> resize_is_for;  // in a preset: an input of this size. For others it is in proportion
  std::optional<std::array<int64_t, 2>> crop;  // height and width
  std::string fit;
  std::optional<int64_t> multiple_of;
  std::string interpolation;
  std::string channels;
  std::string layout;
  std::string background;
  std::string pad;
  std::vector<double> mean;  // one value, or one a channel of the input, for pixels in 0..1
  std::vector<double> std;

  bool operator==(const Preprocess&) const = default;
  std::string background_colour() const;
  std::string pad_colour() const;
};

// From an object with the keys of the metadata.
Preprocess read_preprocess(const JsonValue& json);
Names preprocess_presets();

// The model's own settings, then those of the preset if one is named, then `overrides`. Throws if any is
// invalid.
Preprocess preprocessing_for(const Graph& graph, const std::string& preset, const Preprocess& overrides);

}  // namespace vkfuse
