#include "random_graph.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "recipes.hpp"
#include "reference/compare.hpp"

namespace vkfuse {
namespace {

using namespace recipes;
using Recipe = Value (*)(GraphMaker&, const Value&);

// A recipe that is listed twice is twice as likely.
const std::vector<Recipe> kGlue{activation, activation, unary, binary, binary,   binary,  selection,
                                casts,      view,       view,  view,   indexing, guarded, with_empty};
const std::vector<Recipe> kForImages{convolution,
                                     convolution,
                                     convolution,
                                     convolution,
                                     rare_convolution,
                                     pool,
                                     pool,
                                     resampling,
                                     inverted_residual,
                                     inverted_residual,
                                     squeeze_and_excite,
                                     residual_block,
                                     branches,
                                     dense_block,
                                     reduction,
                                     normalization,
                                     sampling};
const std::vector<Recipe> kForRows{product,       product,       product,   reduction,   reduction,
                                   normalization, normalization, attention, feed_forward};

Shape first_shape(Random& random, bool image) {
  const int64_t batch = random.one_of({1, 1, 1, 2, 3});
  if (image) {
    const int64_t side = random.one_in(6) ? random.between(15, 30) : random.between(1, 14);
    const int64_t channels = side > 14 ? random.between(1, 16) : channel_count(random);
    return {batch, channels, side, random.one_in(2) ? side : random.between(1, 16)};
  }
  if (random.one_in(2)) return {batch, random.between(1, 70), channel_count(random)};
  if (random.one_in(3)) return {random.between(1, 5), random.between(100, 1000)};
  Shape shape(random.between(0, 5));
  for (int64_t& size : shape) size = random.between(1, 7);
  return shape;
}

// Keeps values near 1, where functions neither saturate nor vanish.
Value tamed(GraphMaker& make, const Value& value) {
  const double magnitude = range_of(make.tensor(value)).magnitude();
  if (make.tensor(value).count() == 0) invalid("the result is empty");
  return magnitude > 16 && magnitude < 1e6 ? make.op("mul", {value, make.scalar(3 / magnitude)}) : value;
}

}  // namespace

Sample random_sample(uint64_t seed) {
  using enum Extremes;
  GraphMaker make(seed, std::array{none, not_finite, all, all}.at(seed % 4));
  const bool image = !make.one_in(3);
  Value last = make.input(first_shape(make, image));
  Names outputs;
  for (int64_t left = make.between(1, 6); left > 0;) {
    const bool forks = make.one_in(6);
    const Value from = forks ? make.element_of(make.floats()) : last;
    const auto& recipes = make.one_in(2) ? kGlue : image != make.one_in(8) ? kForImages : kForRows;
    try {
      const Value result = tamed(make, make.element_of(recipes)(make, from));
      if (forks) outputs.push_back(last);
      last = result;
      --left;
    } catch (const Error&) {
      continue;  // it did not suit that shape
    }
  }
  outputs.push_back(last);
  const std::vector<Node> nodes = make.finish(outputs).graph.nodes;
  while (!nodes.empty() && make.one_in(4)) outputs.push_back(make.element_of(nodes).outputs[0]);
  std::sort(outputs.begin(), outputs.end());
  outputs.erase(std::unique(outputs.begin(), outputs.end()), outputs.end());
  return make.finish(outputs);
}

}  // namespace vkfuse
