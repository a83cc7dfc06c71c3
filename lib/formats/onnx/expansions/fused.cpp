// What ONNX Runtime's optimizers fuse, apart from attention.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.hpp"
#include "base/text.hpp"
#include "formats/onnx/expansion.hpp"
#include "formats/onnx/operators.hpp"
#include "graph/schema.hpp"

namespace vkfuse::onnx {
namespace {

// The parameters are the op's attributes, in order.
std::string activated(Expansion& e, const std::string& x, const std::vector<double>& parameters) {
  const std::string name = e.text("activation", "");
  if (name.empty()) return x;
  const Schema* schema = find_schema(name == "Clip" ? "clamp" : op_name(name));
  if (!schema || schema->max_inputs > 1) unsupported("the activation {}", name);
  Attrs attrs;
  for (size_t i = 0; i < std::min(parameters.size(), schema->attrs.size()); ++i)
    attrs.emplace(schema->attrs[i].name, parameters[i]);
  return e.add(std::string(schema->name), {x}, attrs);
}

Names expand_fused_conv(Expansion& e) {
  const std::string sums =
      e.add("conv", {e.input(0), e.input(1), e.optional(2)},
            e.attrs({"auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"}));
  return {activated(e, e.plus(sums, e.optional(3)), e.numbers("activation_params"))};
}

Names expand_fused_gemm(Expansion& e) {
  std::vector<double> parameters;
  for (const char* key : {"activation_alpha", "activation_beta", "activation_gamma"}) {
    if (e.node().has_attr(key)) parameters.push_back(e.number(key, 0));
  }
  return {activated(
      e,
      e.add("gemm", {e.input(0), e.input(1), e.optional(2)}, e.attrs({"alpha", "beta", "transA", "transB"})),
      parameters)};
}

// A batch is transposed by moving its first axis behind the others.
std::string fused_factor(Expansion& e, size_t input, const char* of_matrix, const char* of_batch) {
  const bool turns_matrix = e.integer(of_matrix, 0) != 0;
  const bool turns_batch = e.integer(of_batch, 0) != 0;
  std::string result = e.input(input);
  for (size_t rank = 2; (turns_matrix || turns_batch) && rank <= kMaxRank; ++rank) {
    Ints order(rank);
    std::iota(order.begin(), order.end(), 0);
    if (turns_batch) std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
    if (turns_matrix) std::swap(order[rank - 2], order[rank - 1]);
    result =
        e.choose(e.has_rank(e.input(input), std::ssize(order)), e.transpose(e.input(input), order), result);
  }
  return result;
}

Names expand_fused_mat_mul(Expansion& e) {
  const std::string product = e.add(
      "mat_mul", {fused_factor(e, 0, "transA", "transBatchA"), fused_factor(e, 1, "transB", "transBatchB")});
  return {e.with("mul", product, e.number("alpha", 1))};
}

// The fourth result is the sum before the norm.
Names expand_skip_norm(Expansion& e, bool is_centred) {
  const std::string sum = e.add("add", {e.plus(e.input(0), e.optional(is_centred ? 4 : 3)), e.input(1)});
  const Attrs attrs{{"epsilon", e.number("epsilon", 1e-12)}};
  return {is_centred ? e.add("layer_normalization", {sum, e.input(2), e.optional(3)}, attrs)
                     : e.add("rms_normalization", {sum, e.input(2)}, attrs),
          "", "", sum};
}

Names expand_embed_layer_norm(Expansion& e) {
  e.integer("mask_index_type", 0);
  const std::string& ids = e.input(0);
  const std::string places = e.has(8) ? e.add("gather", {e.input(3), e.input(8)})
                                      : e.add("gather", {e.input(3), e.count(e.size(ids, 1))});
  std::string sum = e.add("add", {e.add("gather", {e.input(2), ids}), places});
  if (e.has(1)) sum = e.add("add", {sum, e.add("gather", {e.input(4), e.input(1)})});
  const std::string lengths =
      e.has(7) ? e.reduce("reduce_sum", e.cast(e.with("equal", e.input(7), 1), DType::int32), {1})
               : e.expand(e.cast(e.scalar(0), DType::int32), {e.size(ids, 0)});
  return {
      e.add("layer_normalization", {sum, e.input(5), e.input(6)}, {{"epsilon", e.number("epsilon", 1e-12)}}),
      lengths, sum};
}

Names expand_bias_split_gelu(Expansion& e) {
  const std::string sum = e.add("add", {e.input(0), e.input(1)});
  const std::string half = e.with("div", e.size(sum, -1), 2);
  return {e.add("mul", {e.slice(sum, -1, 0, half), e.add("gelu", {e.slice(sum, -1, half)})})};
}

Names expand_group_norm(Expansion& e) {
  const bool is_turned = e.integer("channels_last", 1) != 0;
  const std::string x = is_turned ? e.transpose(e.input(0), {0, 3, 1, 2}) : e.input(0);
  std::string y = e.add("group_normalization",
                        {x, e.add("cast_like", {e.input(1), x}), e.add("cast_like", {e.input(2), x})},
                        {{"num_groups", e.integer("groups")}, {"epsilon", e.number("epsilon", 1e-5)}});
  if (e.integer("activation") != 0) y = e.add("swish", {y});
  return {is_turned ? e.transpose(y, {0, 2, 3, 1}) : y};
}

}  // namespace

Expanders fused_expanders() {
  return {
      {"com.microsoft.BiasAdd",
       [](Expansion& e) {
         return Names{e.add("sum", {e.input(0), e.input(1), e.input(2)})};
       }},
      {"com.microsoft.BiasGelu",
       [](Expansion& e) {
         return Names{e.add("gelu", {e.add("add", {e.input(0), e.input(1)})})};
       }},
      {"com.microsoft.BiasSplitGelu", expand_bias_split_gelu},
      {"com.microsoft.EmbedLayerNormalization", expand_embed_layer_norm},
      {"com.microsoft.FastGelu",
       [](Expansion& e) {
         return Names{e.add("gelu", {e.plus(e.input(0), e.optional(1))}, {{"approximate", "tanh"}})};
       }},
      {"com.microsoft.FusedConv", expand_fused_conv},
      {"com.microsoft.FusedGemm", expand_fused_gemm},
      {"com.microsoft.FusedMatMul", expand_fused_mat_mul},
      {"com.microsoft.Gelu", [](Expansion& e) { return Names{e.add("gelu", {e.input(0)})}; }},
      {"com.microsoft.GroupNorm", expand_group_norm},
      {"com.microsoft.QuickGelu",
       [](Expansion& e) {
         return Names{e.add("swish", {e.input(0)}, {{"alpha", e.number("alpha", 1.702)}})};
       }},
      {"com.microsoft.SkipLayerNormalization", [](Expansion& e) { return expand_skip_norm(e, true); }},
      {"com.microsoft.SkipSimplifiedLayerNormalization",
       [](Expansion& e) { return expand_skip_norm(e, false); }},
      // ONNX Runtime writes this one into the standard domain.
      {"SimplifiedLayerNormalization",
       [](Expansion& e) {
         return Names{e.add("rms_normalization", {e.input(0), e.input(1)},
                            e.attrs({"axis", "epsilon", "stash_type"}))};
       }},
  };
}

}  // namespace vkfuse::onnx
