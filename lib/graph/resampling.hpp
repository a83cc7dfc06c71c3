#pragma once

#include "graph/schema.hpp"

namespace vkfuse {

// Where the outputs of a resize lie along one axis of its input.
struct Resampling {
  int64_t input = 0;
  int64_t output = 0;
  // The scale, as a fraction, so that one made of two sizes is exact.
  double numerator = 1;
  double denominator = 1;
  // The region of tf_crop_and_resize, in fractions of the axis.
  double start = 0;
  double end = 1;

  double scale() const { return numerator / denominator; }
  bool changes() const { return output != input || numerator != denominator || start != 0 || end != 1; }
  // The input coordinate of output `at`, under a coordinate_transformation_mode.
  double coordinate(std::string_view transform, int64_t at) const;
};

// One entry an axis. Checks the node.
std::vector<Resampling> resampling_of(const NodeView& view);

// The weight of a sample at `distance` in Keys' cubic convolution with coefficient `a`.
double cubic_weight(double distance, double a);

}  // namespace vkfuse
