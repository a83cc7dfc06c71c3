#pragma once

#include "graph/graph.hpp"
#include "random.hpp"

namespace vkfuse {

// What a few elements of the inputs and constants hold, beside ordinary numbers.
enum class Extremes {
  none,
  not_finite,  // NaN, infinities and zeros
  all,         // also huge, tiny and subnormal numbers, which no half holds
};

// A graph with types, and a value for each of its inputs.
struct Sample {
  Graph graph;
  Tensors inputs;
  Extremes extremes = Extremes::none;
};

using Value = std::string;

// Builds a graph of random tensors, and computes each value as it goes.
class GraphMaker : public Random {
 public:
  explicit GraphMaker(uint64_t seed, Extremes extremes = Extremes::none) : Random(seed) {
    sample_.extremes = extremes;
  }

  Extremes extremes() const { return sample_.extremes; }

  // Each holds values from -2 to 2, apart from the extremes.
  Value input(const Shape& shape);
  // Multiples of a quarter, which no precision rounds.
  Value exact_input(const Shape& shape);
  // Integers from `least` to `most`.
  Value integer_input(const TensorType& type, int64_t least, int64_t most);

  // From `centre - spread` to `centre + spread`.
  Value weights(const Shape& shape, double spread = 1, double centre = 0);
  Value constant(const Tensor& tensor);
  Value scalar(double value);
  Value list(const Ints& values) { return constant(Tensor::list(values)); }

  // Throws if the node is invalid, or if its result is large or more extreme than the graph may be.
  Value op(const std::string& name, const Names& inputs, const Attrs& attrs = {});
  Value reshape(const Value& value, const Shape& to);
  Value transpose(const Value& value, const Ints& order) {
    return op("transpose", {value}, {{"perm", order}});
  }
  Value cast(const Value& value, const char* dtype) { return op("copy", {value}, {{"dtype", dtype}}); }

  const Tensor& tensor(const Value& value) const { return values_.at(value); }
  const Shape& shape(const Value& value) const { return tensor(value).shape(); }
  int64_t rank(const Value& value) const { return std::ssize(shape(value)); }
  // The float32 inputs and results so far.
  const Names& floats() const { return floats_; }

  // Drops what the outputs do not need.
  Sample finish(const Names& outputs) const;

 private:
  double extreme();
  Tensor random_tensor(const Shape& shape, double spread, double centre);
  Value add_input(const Tensor& tensor);
  Value add_value(const char* prefix, const Tensor& tensor);

  Sample sample_;
  Tensors values_;
  Names floats_;
};

// Drops the nodes, constants and inputs that no output needs, and infers the types.
Sample pruned(Sample sample);

}  // namespace vkfuse
