#pragma once

#include "graph_maker.hpp"

// The parts of a random graph. Each adds nodes after a float32 value of any shape, and returns their float32
// result. It may throw if that value does not suit it.
namespace vkfuse::recipes {

// elementwise_recipes.cpp
Value activation(GraphMaker& make, const Value& x);
Value unary(GraphMaker& make, const Value& x);
Value binary(GraphMaker& make, const Value& x);
Value selection(GraphMaker& make, const Value& x);
Value casts(GraphMaker& make, const Value& x);
Value view(GraphMaker& make, const Value& x);
Value indexing(GraphMaker& make, const Value& x);
Value guarded(GraphMaker& make, const Value& x);
Value with_empty(GraphMaker& make, const Value& x);
Value sampling(GraphMaker& make, const Value& x);

// image_recipes.cpp
Value convolution(GraphMaker& make, const Value& x);
Value rare_convolution(GraphMaker& make, const Value& x);
Value pool(GraphMaker& make, const Value& x);
Value resampling(GraphMaker& make, const Value& x);
Value inverted_residual(GraphMaker& make, const Value& x);
Value squeeze_and_excite(GraphMaker& make, const Value& x);
Value residual_block(GraphMaker& make, const Value& x);
Value branches(GraphMaker& make, const Value& x);
Value dense_block(GraphMaker& make, const Value& x);

// row_recipes.cpp
Value product(GraphMaker& make, const Value& x);
Value reduction(GraphMaker& make, const Value& x);
Value normalization(GraphMaker& make, const Value& x);
Value attention(GraphMaker& make, const Value& x);
Value feed_forward(GraphMaker& make, const Value& x);

// Odd as often as not.
inline int64_t channel_count(Random& random) {
  return random.one_in(2) ? random.between(1, 21) : random.one_of({4, 8, 16, 16, 24, 32, 32, 48, 64, 72, 96});
}

// The value with axes of size 1 put in front, or with its leading axes merged.
inline Value with_rank(GraphMaker& make, const Value& x, size_t rank) {
  Shape shape = make.shape(x);
  while (shape.size() < rank) shape.insert(shape.begin(), 1);
  for (; shape.size() > rank; shape.erase(shape.begin())) shape[1] *= shape[0];
  return make.reshape(x, shape);
}

}  // namespace vkfuse::recipes
