// A constant that is dequantized becomes a `dequantize` of packed codes, which is never folded.

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "graph/encoding.hpp"
#include "graph/ops/support.hpp"
#include "passes/constants.hpp"
#include "passes/passes.hpp"
#include "reference/reference.hpp"

namespace vkfuse::passes {
namespace {

// Fewer are folded to floats.
constexpr int64_t kLeastEncoded = 4096;

// Training with quantization leaves float weights, and the node that quantizes them.
std::optional<Tensor> known_value(const Editor& editor, const std::string& value, int depth = 4) {
  if (const Tensor* constant = editor.constant(value)) return *constant;
  const Node* node = editor.producer(value);
  if (!node || depth == 0 ||
      !is_among(node->op, {"identity", "quantize_linear", "copy", "transpose", "reshape"}))
    return std::nullopt;
  std::vector<Tensor> inputs;
  for (const std::string& input : node->inputs) {
    const std::optional<Tensor> known = known_value(editor, input, depth - 1);
    if (!known) return std::nullopt;
    inputs.push_back(*known);
  }
  return compute(node->op, inputs, node->attrs);
}

bool has_columns_last(const Editor& editor, const std::string& value) {
  return std::ranges::any_of(editor.readers(value), [&](const Node* reader) {
    if (reader->op == "identity") return has_columns_last(editor, reader->outputs[0]);
    return reader->op == "mat_mul" || (reader->op == "gemm" && reader->int_attr("transB", 0) == 0);
  });
}

// The order of the axes in which a scale belongs to a row, or to a block of one, and how many make up the
// rows.
std::pair<Ints, size_t> matrix_order(const Editor& editor, const Node& node, bool is_one_scale) {
  const size_t rank = editor.shape(node.inputs[0]).size();
  Ints order = count_up(0, rank);
  const auto axis = static_cast<ptrdiff_t>(!is_one_scale ? normalize_axis(node.int_attr("axis", 1), rank)
                                           : has_columns_last(editor, node.outputs[0]) ? rank - 1
                                                                                       : 0);
  const bool is_blocked = !is_one_scale && node.int_attr("block_size", 0) != 0;
  order.erase(order.begin() + axis);
  order.insert(is_blocked ? order.end() : order.begin(), axis);
  return {order, is_blocked ? rank - 1 : 1};
}

void encode(Editor& editor, const Node& node) {
  if (node.op != "dequantize_linear") return;
  const TensorType type = editor.type(node.inputs[0]);
  if (type.count() < kLeastEncoded || type.rank() < 2 || size_of(type.dtype) > 2) return;
  const std::optional<Tensor> given = known_value(editor, node.inputs[0]);
  const std::optional<Tensor> scale = known_value(editor, node.inputs[1]);
  const std::optional<Tensor> zero =
      node.has_input(2) ? known_value(editor, node.inputs[2]) : Tensor::scalar(type.dtype, 0);
  if (!given || !scale || !zero) return;

  const auto [order, row_axes] = matrix_order(editor, node, scale->count() == 1 && zero->count() == 1);
  const Tensor codes = compute("transpose", {*given}, {{"perm", order}});
  const int64_t rows = element_count(part(codes.shape(), 0, row_axes));
  const int64_t columns = type.count() / rows;
  const int64_t block = scale->count() == 1 && zero->count() == 1 ? 0 : node.int_attr("block_size", 0);
  if (columns > 1 << 24) return;
  const int64_t blocks = block == 0 ? 1 : ceil_div(columns, block);
  const auto by_rows = [&, &perm = order](const Tensor& values) {
    if (values.count() == 1) return compute("copy", {values.reshaped({})}, {{"shape", Shape{1, blocks}}});
    return (block == 0 ? values : compute("transpose", {values}, {{"perm", perm}})).reshaped({rows, blocks});
  };
  const Tensor zeros = by_rows(*zero);
  int64_t least = zeros.get_int(0);
  int64_t most = least;
  for (const Tensor* values : {&codes, &zeros}) {
    for (int64_t i = 0, count = values->count(); i < count; ++i) {
      least = std::min(least, values->get_int(i));
      most = std::max(most, values->get_int(i));
    }
  }
  const int64_t bits = most - least < 16 ? 4 : most - least < 256 ? 8 : 16;
  const bool is_one_zero = compute("reduce_min", {zeros}) == compute("reduce_max", {zeros});
  // A zero of 128 tells the kernels that the steps are signed bytes.
  if (const int64_t lowest = zeros.get_int(0) - 128;
      bits == 8 && is_one_zero && least >= lowest && most - lowest < 256)
    least = lowest;
  Builder& build = editor.build();
  const auto packed = [&](const Tensor& values, int64_t height, int64_t width, int64_t wide) {
    return build.constant(packed_fields(height, width, wide, [&](int64_t row, int64_t column) {
      return values.get_int(row * width + column) - least;
    }));
  };
  const std::string matrix =
      build.add("dequantize",
                {packed(codes, rows, columns, bits), build.constant(by_rows(*scale)),
                 is_one_zero ? "" : packed(zeros, zeros.shape()[0], blocks, std::max<int64_t>(bits, 8))},
                {{"bits", bits},
                 {"columns", columns},
                 {"block", block == 0 ? columns : block},
                 {"zero", zeros.get_int(0) - least}});
  Ints back(order.size());
  for (size_t i = 0; i < order.size(); ++i) back[order[i]] = static_cast<int64_t>(i);
  const std::string whole = build.transpose(build.reshape(matrix, codes.shape()), back);
  editor.replace(node, build.cast(whole, editor.type(node.outputs[0]).dtype),
                 fmt::format("stays in {} bits", bits));
}

// A table of bytes is often gathered first and dequantized after. As it is, it would take a word an element.
void decode_before_gather(Editor& editor, const Node& node) {
  if (node.op != "gather") return;
  const Tensor* table = editor.constant(node.inputs[0]);
  if (!table || table->count() < kLeastEncoded || table->shape().size() < 2) return;
  const DType bytes = table->dtype();
  if (bytes != DType::int8 && bytes != DType::uint8) return;
  const int64_t rows = table->shape()[0];
  const int64_t columns = table->count() / rows;
  if (columns > 1 << 24) return;
  const int64_t zero = bytes == DType::int8 ? 128 : 0;
  const Tensor codes = packed_fields(rows, columns, 8, [&](int64_t row, int64_t column) {
    return table->get_int(row * columns + column) + zero;
  });
  Builder& build = editor.build();
  const std::string matrix =
      build.add("dequantize",
                {build.constant(codes), build.constant(Tensor::scalar(DType::float32, 1).reshaped({1, 1}))},
                {{"bits", int64_t{8}}, {"columns", columns}, {"block", columns}, {"zero", zero}});
  const std::string whole = build.reshape(matrix, table->shape());
  editor.replace(node, build.cast(build.add("gather", {whole, node.inputs[1]}, node.attrs), bytes),
                 "reads a table of codes");
}

}  // namespace

void encode_weights(Editor& editor) {
  editor.sweep(decode_before_gather);
  editor.sweep(encode);
}

}  // namespace vkfuse::passes
