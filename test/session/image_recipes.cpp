#include <cmath>
#include <numeric>

#include "recipes.hpp"

namespace vkfuse::recipes {
namespace {

struct Conv {
  int64_t channels = 1;
  int64_t size = 1;
  int64_t stride = 1;
  int64_t groups = 1;
};

// Its weights keep the variance of the input.
Value convolve(GraphMaker& make, const char* op, const Value& x, const Shape& weight, int64_t channels,
               const Attrs& attrs) {
  const double spread =
      std::sqrt(3.0 * static_cast<double>(channels) / static_cast<double>(element_count(weight)));
  return make.op(op, {x, make.weights(weight, spread), make.one_in(4) ? "" : make.weights({channels})},
                 attrs);
}

Value batch_norm(GraphMaker& make, const Value& x) {
  const Shape channels{make.shape(x)[1]};
  return make.op("batch_normalization", {x, make.weights(channels, 0.5, 1), make.weights(channels),
                                         make.weights(channels), make.weights(channels, 0.5, 1)});
}

// Padded so that a stride of 1 keeps the size.
Value layer(GraphMaker& make, const Value& x, const Conv& conv) {
  const Value result = convolve(
      make, "conv2d", x, {conv.channels, make.shape(x)[1] / conv.groups, conv.size, conv.size}, conv.channels,
      {{"stride", Ints(2, conv.stride)}, {"padding", Ints(2, conv.size / 2)}, {"groups", conv.groups}});
  return make.one_in(6) ? batch_norm(make, result) : result;
}

Ints sizes(Random& random, size_t count, int64_t least, int64_t most) {
  Ints all(count, random.between(least, most));
  if (random.one_in(3)) {
    for (int64_t& one : all) one = random.between(least, most);
  }
  return all;
}

Shape joined(Shape front, const Shape& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

Value plus_if_alike(GraphMaker& make, const Value& result, const Value& skipped) {
  return make.shape(result) == make.shape(skipped) ? make.op("add", {result, skipped}) : result;
}

}  // namespace

Value convolution(GraphMaker& make, const Value& x) {
  const Value image = with_rank(make, x, 4);
  const int64_t inputs = make.shape(image)[1];
  int64_t channels = channel_count(make);
  if (make.one_in(3)) return layer(make, image, {channels});
  const int64_t groups = make.one_of({int64_t{1}, int64_t{1}, inputs, std::gcd(inputs, make.between(2, 6))});
  channels = groups == inputs && groups > 1 ? inputs * make.one_of({1, 1, 1, 2}) : round_up(channels, groups);
  if (make.one_in(2))
    return layer(make, image, {channels, make.one_of({1, 3, 3, 5, 7}), make.between(1, 2), groups});
  const Value padded = make.one_in(4) ? make.op("pad", {image, make.list({0, 0, 1, 0, 0, 0, 1, 2})}) : image;
  const Shape weight = joined({channels, inputs / groups}, sizes(make, 2, 1, 4));
  return convolve(make, "conv2d", padded, weight, channels,
                  {{"stride", sizes(make, 2, 1, 3)},
                   {"padding", sizes(make, 4, 0, 2)},
                   {"dilation", sizes(make, 2, 1, 2)},
                   {"groups", groups}});
}

// Transposed, or in one or three dimensions.
Value rare_convolution(GraphMaker& make, const Value& x) {
  const auto axes = static_cast<size_t>(make.between(1, 3));
  const Value image = with_rank(make, x, axes + 2);
  const int64_t inputs = make.shape(image)[1];
  const int64_t groups = make.one_of({int64_t{1}, int64_t{1}, inputs});
  const int64_t channels = round_up(channel_count(make), groups);
  const bool transposed = axes == 2 || make.one_in(3);
  const Shape front = transposed ? Shape{inputs, channels / groups} : Shape{channels, inputs / groups};
  const Shape weight = joined(front, sizes(make, axes, 1, 3));
  return convolve(make, transposed ? "conv_transpose" : "conv", image, weight, channels,
                  {{"strides", sizes(make, axes, 1, 2)},
                   {"pads", sizes(make, 2 * axes, 0, 1)},
                   {"dilations", sizes(make, axes, 1, 2)},
                   {"group", groups}});
}

Value pool(GraphMaker& make, const Value& x) {
  const size_t axes = make.one_of({1, 2, 2, 2, 2, 3});
  const Value image = with_rank(make, x, axes + 2);
  if (make.one_in(4)) return make.op(make.one_of({"global_average_pool", "global_max_pool"}), {image});
  Attrs attrs{{"kernel_shape", sizes(make, axes, 2, 3)},
              {"strides", sizes(make, axes, 1, 2)},
              {"pads", sizes(make, 2 * axes, 0, 1)},
              {"ceil_mode", make.between(0, 1)}};
  if (make.one_in(2)) return make.op("max_pool", {image}, attrs);
  attrs["count_include_pad"] = make.between(0, 1);
  return make.op("average_pool", {image}, attrs);
}

Value resampling(GraphMaker& make, const Value& x) {
  const Value image = with_rank(make, x, 4);
  const Shape shape = make.shape(image);
  if (make.one_in(3))
    return make.op(make.one_of({"depth_to_space", "space_to_depth"}), {image}, {{"blocksize", 2}});
  const Shape wanted{shape[0], shape[1], make.between(1, 2 * shape[2]), make.between(1, 2 * shape[3])};
  return make.op(
      "resize", {image, "", "", make.list(wanted)},
      {{"mode", make.one_of({"nearest", "linear", "linear", "cubic"})},
       {"coordinate_transformation_mode", make.one_of({"half_pixel", "align_corners", "asymmetric"})}});
}

Value squeeze_and_excite(GraphMaker& make, const Value& x) {
  const Value image = with_rank(make, x, 4);
  const Value mean = make.one_in(2) ? make.op("global_average_pool", {image})
                                    : make.op("reduce_mean", {image, make.list({2, 3})});
  const Value squeezed = activation(make, layer(make, mean, {make.between(1, 24)}));
  const Value excited = layer(make, squeezed, {make.shape(image)[1]});
  return make.op("mul", {make.op(make.one_of({"sigmoid", "hardsigmoid"}), {excited}), image});
}

// The block of MobileNet and EfficientNet.
Value inverted_residual(GraphMaker& make, const Value& x) {
  const Value image = with_rank(make, x, 4);
  Value wide = make.one_in(4) ? image : activation(make, layer(make, image, {channel_count(make)}));
  const int64_t channels = make.shape(wide)[1];
  wide = activation(make,
                    layer(make, wide, {channels, make.one_of({3, 3, 5}), make.one_of({1, 1, 2}), channels}));
  if (make.one_in(2)) wide = squeeze_and_excite(make, wide);
  const Value narrow = layer(make, wide, {make.one_in(2) ? make.shape(image)[1] : channel_count(make)});
  return plus_if_alike(make, narrow, image);
}

// ResNet's basic and bottleneck blocks.
Value residual_block(GraphMaker& make, const Value& x) {
  const Value image = with_rank(make, x, 4);
  const bool projects = make.one_in(2);
  const int64_t stride = projects ? make.between(1, 2) : 1;
  const int64_t outer = projects ? channel_count(make) : make.shape(image)[1];
  const int64_t inner = channel_count(make);
  const bool bottleneck = make.one_in(2);
  Value path = bottleneck ? make.op("relu", {layer(make, image, {inner})}) : image;
  path = make.op("relu", {layer(make, path, {inner, 3, stride})});
  path = layer(make, path, {outer, bottleneck ? 1 : 3});
  return make.op("relu", {make.op("add", {path, projects ? layer(make, image, {outer, 1, stride}) : image})});
}

// Two paths joined along the channels, which may then be shuffled as in ShuffleNet.
Value branches(GraphMaker& make, const Value& x) {
  const Value image = with_rank(make, x, 4);
  const int64_t channels = make.shape(image)[1];
  const Value left = make.one_in(2) ? image : layer(make, image, {channels, 3, 1, channels});
  const bool shuffles = make.one_in(2);
  const Value right = activation(make, layer(make, image, {shuffles ? channels : channel_count(make)}));
  Value both = make.op("concat", {left, right}, {{"axis", 1}});
  if (!shuffles) return both;
  const Shape shape = make.shape(both);
  const Value split = make.reshape(both, {shape[0], 2, channels, shape[2], shape[3]});
  return make.reshape(make.transpose(split, {0, 2, 1, 3, 4}), shape);
}

// Concats of concats, as in DenseNet, of parts that can mostly lie side by side in memory.
Value dense_block(GraphMaker& make, const Value& x) {
  const auto grow = [&](const Value& from) {
    return layer(make, from, {make.one_of({16, 16, 16, 32, 8, 5})});
  };
  Names parts{grow(with_rank(make, x, 4))};
  Value all = parts[0];
  for (int64_t left = make.between(1, 3); left > 0; --left) {
    parts.push_back(grow(make.one_in(2) ? all : activation(make, all)));
    const Names joined_parts = make.one_of({parts, {all, parts.back()}, {parts.back(), all}});
    all = make.op("concat", joined_parts, {{"axis", 1}});
  }
  return grow(all);
}

}  // namespace vkfuse::recipes
