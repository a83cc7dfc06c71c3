#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

#include "graph/graph.hpp"

namespace vkfuse {

// How a picture becomes a tensor. What is left unset follows from the model's input. The names are those of
// the model's "vkfuse.preprocess" metadata, and `image_to_tensor` checks the values.
struct Preprocess {
  std::optional<int64_t> resize;               // of the shorter side; with no crop either, it is stretched
  std::optional<std::array<int64_t, 2>> crop;  // height and width, from the centre; default: the input's
  std::string interpolation;                   // "bilinear" (default) or "bicubic"
  std::string channels;                        // "rgb", "bgr" or "grey"
  std::string layout;                          // "nchw" or "nhwc"
  std::vector<double> mean;                    // one value, or one a channel, for pixels in 0..1
  std::vector<double> std;
};

// `base`, with whatever `overrides` sets.
Preprocess overlay(Preprocess base, const Preprocess& overrides);

Names preprocess_presets();
// Throws for an unknown name, and suggests the nearest.
Preprocess preprocess_preset(std::string_view name);

// From the "vkfuse.preprocess" metadata, if the model has it.
std::optional<Preprocess> model_preprocess(const Graph& graph);
// From the "vkfuse.labels" metadata, or none.
Names model_labels(const Graph& graph);
// One label a line, or JSON: a list, or an object keyed by class number.
Names read_labels(const std::filesystem::path& path);

}  // namespace vkfuse
