#include "graph/whole_numbers.hpp"

#include "base/text.hpp"
#include "graph/encoding.hpp"

namespace vkfuse {
namespace {

const std::string* bytes_of(const std::string& value, const Graph& graph, const ProducerOf& producer) {
  const Node* cast = producer(before_views(value, producer));
  const bool widens = cast && cast->op == "copy" && is_byte(graph.type_of(cast->inputs[0]).dtype) &&
                      is_float(graph.type_of(value).dtype);
  return widens ? cast->inputs.data() : nullptr;
}

bool is_whole(const std::string& operand, const Graph& graph, const ProducerOf& producer) {
  const std::string& value = before_views(operand, producer);
  const Node* node = producer(value);
  if (!node || node->op != "dequantize") return as_byte_steps(value, graph, producer).has_value();
  const Tensor* scales = graph.constant(node->inputs[kCodeScales]);
  return scales && scales->count() == 1 && scales->get_double(0) == 1 && node->int_attr("bits", 0) <= 8 &&
         std::abs(node->int_attr("zero", 0)) <= 256;
}

}  // namespace

const std::string& before_views(const std::string& value, const ProducerOf& producer) {
  const Node* node = producer(value);
  return node && is_among(node->op, {"reshape", "transpose"}) ? before_views(node->inputs[0], producer)
                                                              : value;
}

std::optional<ByteSteps> as_byte_steps(const std::string& value, const Graph& graph,
                                       const ProducerOf& producer) {
  const Node* node = producer(value);
  const bool is_shifted = node && node->op == "sub";
  const std::string& widened = is_shifted ? node->inputs[0] : value;
  const std::string* bytes = bytes_of(widened, graph, producer);
  if (!bytes || graph.shape_of(widened) != graph.shape_of(value)) return std::nullopt;
  if (!is_shifted) return ByteSteps{*bytes, 0};
  if (bytes_of(node->inputs[1], graph, producer)) return ByteSteps{*bytes};
  const Tensor* zero = graph.constant(node->inputs[1]);
  if (!zero || zero->count() != 1) return std::nullopt;
  const Tensor byte = zero->cast(graph.type_of(*bytes).dtype);
  return byte.get_double(0) == zero->get_double(0) ? std::optional(ByteSteps{*bytes, byte.get_int(0)})
                                                   : std::nullopt;
}

bool multiplies_whole_numbers(const Node& product, const Graph& graph, const ProducerOf& producer) {
  return is_among(product.op, {"conv2d", "conv", "mat_mul"}) &&
         is_whole(product.inputs[0], graph, producer) && is_whole(product.inputs[1], graph, producer);
}

}  // namespace vkfuse
