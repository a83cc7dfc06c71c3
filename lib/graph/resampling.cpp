#include "graph/resampling.hpp"

#include <algorithm>
#include <cmath>

#include "graph/ops/support.hpp"

namespace vkfuse {
namespace {

constexpr size_t kRegion = 1;
constexpr size_t kScales = 2;
constexpr size_t kSizes = 3;
constexpr double kMostTaps = 1 << 26;

// Exporters write an input that is left out as an empty tensor too.
bool is_given(const NodeView& view, size_t input) {
  return view.node().has_input(input) && view.type(input).count() > 0;
}

std::vector<double> finite_list(const NodeView& view, size_t input, size_t count) {
  require_shape(view, input, {static_cast<int64_t>(count)});
  std::vector<double> values = view.value(input).to_doubles();
  for (const double value : values) {
    if (!std::isfinite(value)) invalid("'{}' holds {}", view.name(input), value);
  }
  return values;
}

// A float32 scale stands for the decimal that it was rounded from: 10 times 0.7f must be 7, not 6.99999988.
double round_as_float(double value) { return std::abs(value) < 0x1p22 ? static_cast<float>(value) : value; }

int64_t whole_size(double size) {
  if (size > static_cast<double>(kMaxElements)) invalid("an output size of {} is too large", size);
  return static_cast<int64_t>(size);
}

void apply_scales(const NodeView& view, const std::vector<Resampling*>& axes) {
  const std::vector<double> scales = finite_list(view, kScales, axes.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    if (scales[i] <= 0) invalid("scale {} must be above 0", scales[i]);
    axes[i]->numerator = scales[i];
    axes[i]->output = whole_size(round_as_float(static_cast<double>(axes[i]->input) * scales[i]));
  }
}

void apply_sizes(const NodeView& view, const std::vector<Resampling*>& axes) {
  require_shape(view, kSizes, {std::ssize(axes)});
  const Ints sizes = static_ints(view, kSizes);
  element_count(sizes);
  for (size_t i = 0; i < axes.size(); ++i) {
    if (axes[i]->input == 0 && sizes[i] > 0) invalid("an empty axis cannot grow: {}", state_input(view, 0));
    axes[i]->output = sizes[i];
    axes[i]->numerator = static_cast<double>(sizes[i]);
    axes[i]->denominator = static_cast<double>(std::max<int64_t>(axes[i]->input, 1));
  }
  const std::string policy = choice_of(view.node(), "keep_aspect_ratio_policy");
  if (policy == "stretch") return;
  const auto extremes = std::minmax_element(
      axes.begin(), axes.end(), [](const auto* a, const auto* b) { return a->scale() < b->scale(); });
  const Resampling common = **(policy == "not_larger" ? extremes.first : extremes.second);
  for (Resampling* axis : axes) {
    axis->numerator = common.numerator;
    axis->denominator = common.denominator;
    axis->output = whole_size(static_cast<double>(axis->input) * common.numerator / common.denominator + 0.5);
  }
}

// How far the filter reaches, in inputs. Antialiasing widens it as the axis shrinks.
double filter_radius(const Node& node, const Resampling& axis) {
  const std::string mode = choice_of(node, "mode");
  if (mode == "nearest") return 0;
  const double radius = mode == "cubic" ? 2 : 1;
  return node.int_attr("antialias", 0) != 0 ? radius / std::min(axis.scale(), 1.0) : radius;
}

int64_t clamped_index(double index, int64_t size) {
  return static_cast<int64_t>(std::clamp(index, 0.0, static_cast<double>(size - 1)));
}

double nearest_index(double coordinate, std::string_view rounding) {
  if (rounding == "floor") return std::floor(coordinate);
  if (rounding == "ceil") return std::ceil(coordinate);
  return rounding == "round_prefer_ceil" ? std::floor(coordinate + 0.5) : std::ceil(coordinate - 0.5);
}

ResizeAxis nearest_taps(const Node& node, const Resampling& axis) {
  const std::string transform = choice_of(node, "coordinate_transformation_mode");
  const std::string rounding = choice_of(node, "nearest_mode");
  ResizeAxis taps{1, {}, std::vector<double>(axis.output, 1)};
  for (int64_t at = 0; at < axis.output; ++at) {
    const double coordinate = round_as_float(axis.coordinate(transform, at));
    taps.index.push_back(clamped_index(nearest_index(coordinate, rounding), axis.input));
  }
  return taps;
}

ResizeAxis filter_taps(const Node& node, const Resampling& axis) {
  const std::string transform = choice_of(node, "coordinate_transformation_mode");
  const bool cubic = choice_of(node, "mode") == "cubic";
  const bool exclude_outside = node.int_attr("exclude_outside", 0) != 0;
  const double a = node.float_attr("cubic_coeff_a", -0.75);
  const double radius = filter_radius(node, axis);
  const double reach = std::ceil(radius);
  ResizeAxis taps{2 * static_cast<int64_t>(reach), {}, {}};
  for (int64_t at = 0; at < axis.output; ++at) {
    const double centre = axis.coordinate(transform, at);
    double total = 0;
    for (int64_t tap = 0; tap < taps.taps; ++tap) {
      const double index = std::floor(centre) - reach + 1 + static_cast<double>(tap);
      const double distance = std::abs(index - centre) / radius;
      const bool excluded = exclude_outside && (index < 0 || index >= static_cast<double>(axis.input));
      const double weight = cubic ? cubic_weight(2 * distance, a) : std::max(1 - distance, 0.0);
      taps.index.push_back(clamped_index(index, axis.input));
      total += taps.weight.emplace_back(excluded ? 0 : weight);
    }
    if (total == 0) continue;
    std::for_each(taps.weight.end() - taps.taps, taps.weight.end(), [&](double& weight) { weight /= total; });
  }
  return taps;
}

}  // namespace

double Resampling::coordinate(std::string_view transform, int64_t at) const {
  const auto x = static_cast<double>(at);
  const auto size = static_cast<double>(input);
  const auto last = static_cast<double>(output - 1);
  if (transform == "asymmetric") return x * denominator / numerator;
  if (transform == "align_corners") return output > 1 ? x * (size - 1) / last : 0;
  if (transform == "tf_crop_and_resize") {
    return (start + (end - start) * (output > 1 ? x / last : 0.5)) * (size - 1);
  }
  const double centre = (x + 0.5) * denominator / numerator;
  if (transform == "tf_half_pixel_for_nn") return centre;
  const double width = size * numerator / denominator;  // the output size before rounding
  if (transform == "half_pixel_symmetric")
    return size / 2 * (1 - static_cast<double>(output) / width) + centre - 0.5;
  return transform == "pytorch_half_pixel" && output == 1 ? 0 : centre - 0.5;
}

std::vector<Resampling> resampling_of(const NodeView& view) {
  const Node& node = view.node();
  std::vector<Resampling> all;
  for (const int64_t size : view.shape(0)) all.push_back({size, size});
  std::vector<Resampling*> axes;
  for (const size_t axis : normalize_axes(node.ints_attr("axes", count_up(0, all.size())), all.size())) {
    axes.push_back(&all[axis]);
  }
  if (is_given(view, kScales) == is_given(view, kSizes)) invalid("it needs either scales or sizes");
  is_given(view, kScales) ? apply_scales(view, axes) : apply_sizes(view, axes);
  if (choice_of(node, "coordinate_transformation_mode") == "tf_crop_and_resize") {
    const std::vector<double> region = finite_list(view, kRegion, 2 * axes.size());
    for (size_t i = 0; i < axes.size(); ++i) {
      // No coordinate overflows, and a region this far out samples nothing either way.
      axes[i]->start = std::clamp(region[i], -1e30, 1e30);
      axes[i]->end = std::clamp(region[axes.size() + i], -1e30, 1e30);
    }
  }
  for (const Resampling& axis : all) {
    if (!axis.changes() || axis.output == 0) continue;
    if (static_cast<double>(axis.output) * std::max(2 * filter_radius(node, axis), 1.0) > kMostTaps) {
      unsupported("resizing an axis from {} to {} takes too many filter taps", axis.input, axis.output);
    }
  }
  return all;
}

double cubic_weight(double distance, double a) {
  const double x = std::abs(distance);
  if (x <= 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? a * (((x - 5) * x + 8) * x - 4) : 0;
}

std::vector<ResizeAxis> resize_of(const NodeView& view) {
  const Node& node = view.node();
  const bool nearest = choice_of(node, "mode") == "nearest";
  std::vector<ResizeAxis> taps;
  for (const Resampling& axis : resampling_of(view)) {
    if (!axis.changes()) {
      taps.emplace_back();
    } else {
      taps.push_back(nearest || axis.output == 0 ? nearest_taps(node, axis) : filter_taps(node, axis));
    }
  }
  return taps;
}

}  // namespace vkfuse
