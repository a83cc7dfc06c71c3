#pragma once

#include <functional>

#include "graph/graph.hpp"

namespace vkfuse {

// What quantized operands are once their scales are taken out: whole numbers, which a half holds exactly.

using ProducerOf = std::function<const Node*(const std::string& value)>;

// Fewer cost no more as words.
inline bool is_worth_keeping_in_bytes(const TensorType& type) {
  return is_byte(type.dtype) && type.count() >= 1024;
}

// Floats that are bytes less a zero point.
struct ByteSteps {
  std::string bytes;
  std::optional<int64_t> zero;  // empty if it is another byte, which only a run knows
};

std::optional<ByteSteps> as_byte_steps(const std::string& value, const Graph& graph,
                                       const ProducerOf& producer);

// The first value, going back, that no reshape or transpose makes.
const std::string& before_views(const std::string& value, const ProducerOf& producer);

// Whether both operands are such steps, or codes of at most 8 bits with a scale of 1.
bool multiplies_whole_numbers(const Node& product, const Graph& graph, const ProducerOf& producer);

}  // namespace vkfuse
