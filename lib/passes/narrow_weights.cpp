#include "passes/narrow_weights.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "graph/encoding.hpp"
#include "graph/schema.hpp"
#include "passes/constants.hpp"

namespace vkfuse {
namespace {

constexpr int64_t kLeastNarrowed = 4096;
constexpr int64_t kScaleBlock = 32;

// Codes from the least to the greatest of each block, and zero among them.
struct BlockCodes {
  Tensor scales;
  Tensor zeros;

  BlockCodes(std::span<const float> matrix, int64_t columns, int64_t block, int64_t top)
      : scales({DType::float32, {std::ssize(matrix) / columns, ceil_div(columns, block)}}),
        zeros({DType::uint8, scales.shape()}) {
    for (int64_t i = 0; i < scales.count(); ++i) {
      const int64_t first = i % scales.shape()[1] * block;
      const auto [least, most] = std::ranges::minmax(
          matrix.subspan(i / scales.shape()[1] * columns + first, std::min(block, columns - first)));
      const double scale = (std::max(most, 0.0F) - double{std::min(least, 0.0F)}) / static_cast<double>(top);
      scales.set_double(i, scale);
      zeros.set_double(i, scale > 0 ? std::round(-std::min(least, 0.0F) / scale) : 0);
    }
  }
};

}  // namespace

std::vector<NarrowableWeight> narrowable_weights(const Graph& graph) {
  std::map<std::string, std::optional<bool>> uses;  // empty if a reader rules it out
  for (const Node* node : flattened(graph.nodes)) {
    for (size_t i = 0; i < node->inputs.size(); ++i) {
      if (!graph.constant(node->inputs[i])) continue;
      const bool is_product =
          i == 1 && (node->op == "gemm" || has_trait(*node, trait::kMultiplies)) && node->op != "attention";
      const bool is_weight =
          !node->keep_fp32 && (is_product || (i == 0 && (node->op == "gather" || node->op == "transpose")));
      std::optional<bool>& use =
          uses.try_emplace(node->inputs[i],
                           node->op == "mat_mul" || (node->op == "gemm" && node->int_attr("transB", 0) == 0))
              .first->second;
      if (!is_weight) use.reset();
    }
  }
  for (const Input& input : graph.inputs) uses.erase(input.default_value);
  std::vector<NarrowableWeight> weights;
  for (const auto& [name, use] : uses) {
    const Tensor& values = *graph.constant(name);
    if (!use || values.dtype() == DType::float64 || !is_float(values.dtype()) ||
        values.count() < kLeastNarrowed || values.shape().size() < 2 || (*use && values.shape().size() > 2) ||
        passes::largest_magnitude(values) > kLargestHalf)
      continue;
    weights.push_back({name, *use});
  }
  return weights;
}

Graph narrowed(const Tensor& values, const NarrowableWeight& weight, WeightFormat format) {
  Graph made{.outputs = {weight.name}};
  const auto constant = [&](const char* role, Tensor tensor) {
    return made.constants.emplace(weight.name + ":" + role, std::move(tensor)).first->first;
  };
  if (format == WeightFormat::fp16) {
    made.nodes.push_back({"copy",
                          {constant("halves", values.cast(DType::float16))},
                          {weight.name},
                          {{"dtype", std::string(name_of(values.dtype()))}}});
    return made;
  }
  const Tensor matrix =
      (weight.has_columns_last ? passes::compute("transpose", {values}) : values).cast(DType::float32);
  const int64_t rows = matrix.shape()[0];
  const int64_t columns = matrix.count() / rows;
  const int64_t bits = format == WeightFormat::int4 ? 4 : 8;
  // Only kernels that decode each weight by itself can follow blocks through the taps of a convolution.
  const bool has_taps = columns != matrix.shape()[1];
  const int64_t block = format == WeightFormat::int8 && has_taps ? columns : kScaleBlock;
  const int64_t top = (1 << bits) - 1;
  const BlockCodes blocks(matrix.values<float>(), columns, block, top);
  const int64_t across = blocks.scales.shape()[1];
  const auto code = [&](int64_t row, int64_t column) {
    const int64_t at = row * across + column / block;
    const double scale = blocks.scales.get_double(at);
    return std::clamp<int64_t>(
        (scale > 0 ? std::llround(matrix.get_double(row * columns + column) / scale) : 0) +
            blocks.zeros.get_int(at),
        0, top);
  };
  const auto zero = [&](int64_t row, int64_t at) { return blocks.zeros.get_int(row * across + at); };
  const std::string decoded = weight.name + ":decoded";
  made.nodes.push_back({"dequantize",
                        {constant("codes", packed_fields(rows, columns, bits, code)),
                         constant("scales", blocks.scales.cast(values.dtype())),
                         constant("zeros", packed_fields(rows, across, 8, zero))},
                        {decoded},
                        {{"bits", bits}, {"block", block}, {"columns", columns}}});
  made.nodes.push_back(
      weight.has_columns_last
          ? Node{"transpose", {decoded}, {weight.name}}
          : Node{"reshape", {decoded, constant("shape", Tensor::list(values.shape()))}, {weight.name}});
  return made;
}

void substitute(Graph& graph, const Graph& replacement) {
  graph.constants.erase(replacement.outputs[0]);
  graph.constants.insert(replacement.constants.begin(), replacement.constants.end());
  graph.nodes.insert(graph.nodes.begin(), replacement.nodes.begin(), replacement.nodes.end());
}

}  // namespace vkfuse
