#pragma once

#include "graph/schema.hpp"

// The attributes and static inputs of primitive ops, checked and with every default and shorthand resolved.
namespace vkfuse {

// Of conv2d, conv, conv_transpose, max_pool and average_pool. Each list has one entry a spatial axis.
// Tap t of output o reads input o * stride - pad_begin + t * dilation. In conv_transpose the roles swap: tap
// t of input i adds to output i * stride - pad_begin + t * dilation.
struct Window {
  Shape input;
  Shape output;
  Ints kernel;
  Ints stride;
  Ints dilation;
  Ints pad_begin;
  Ints pad_end;
  int64_t groups = 1;
};
Window window_of(const NodeView& view);

// Of slice: along each axis, output i is input start + i * step.
struct SliceAxis {
  int64_t start = 0;
  int64_t step = 1;
  int64_t count = 0;
};
std::vector<SliceAxis> slice_of(const NodeView& view);

// Of transpose: output axis i is input axis permutation[i].
std::vector<size_t> permutation_of(const NodeView& view);

// Of pad. A negative amount crops, and cropping comes first. The fill value is input 2, or else zero.
enum class PadMode { constant, reflect, edge, wrap };
struct Padding {
  Ints begin;  // one entry an axis
  Ints end;
  PadMode mode = PadMode::constant;
};
Padding padding_of(const NodeView& view);

// The sorted axes that the op works along: those of a reduction, arg_max, arg_min, softmax, log_softmax,
// layer_normalization, rms_normalization, a scan or arg_top_k.
std::vector<size_t> reduced_axes(const NodeView& view);

// The sizes into which split_to_sequence cuts an axis, by a list, by one size, or else into ones.
Ints sequence_sizes(int64_t length, const Tensor* split);

// Of a scan: the elementwise op with which it combines, and what leaves that op's other operand as it is.
std::pair<std::string_view, double> scan_step(const Node& scan);

// The `epsilon` of a normalization that gives none.
constexpr double kDefaultEpsilon = 1e-5;

// Of einsum: a character for each axis, those of an ellipsis too.
struct EinsumLabels {
  Names inputs;
  std::string output;
};
EinsumLabels einsum_labels(const NodeView& view);

// Of attention. A score is scale * q k + mask, or the mask alone where the bool `kept` is false.
constexpr size_t kAttentionMask = 3;
constexpr size_t kAttentionPast = 4;  // of the keys, and then of the values
constexpr size_t kAttentionLengths = 6;
constexpr size_t kAttentionKept = 7;

// How many keys before and after its own place a query sees, or -1 for all.
std::pair<int64_t, int64_t> reach_of(const Node& attention);
// The queries that get weights of zero where a softmax gives NaN: none, those whose masked scores are all
// minus infinity, or also those that have a score of NaN or plus infinity.
enum class ZeroRows { none, masked, undefined };
ZeroRows zero_rows_of(const Node& attention);

// Of resize, along one axis: output o is the sum over t < taps of weight[o * taps + t] times input
// index[o * taps + t]. Indices are in range. An axis that does not change has no taps.
struct ResizeAxis {
  int64_t taps = 0;
  Ints index;
  std::vector<double> weight;
};
std::vector<ResizeAxis> resize_of(const NodeView& view);

}  // namespace vkfuse
