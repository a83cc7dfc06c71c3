// Standard operators that are a few others.

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "formats/onnx/expansion.hpp"
#include "formats/onnx/tensors.hpp"

namespace vkfuse::onnx {
namespace {

std::string likelihood_loss(Expansion& e, const std::string& log_chances) {
  const std::string target = e.cast(e.input(1), DType::int64);
  const std::string is_ignored = e.add("equal", {target, e.scalar(e.integer("ignore_index", INT64_MIN))});
  const auto unless_ignored = [&](const std::string& value) {
    return e.add("where", {is_ignored, e.like(value, 0), value});
  };
  const std::string label = unless_ignored(target);
  const std::string picked =
      e.pick(e.add("gather_elements", {log_chances, e.unsqueeze(label, {1})}, {{"axis", 1}}), 1, 0);
  const std::string weight =
      unless_ignored(e.has(2) ? e.add("gather", {e.input(2), label}) : e.like(picked, 1));
  std::string loss = unless_ignored(e.add("mul", {e.add("neg", {picked}), weight}));
  const std::string reduction = e.text("reduction", "mean");
  if (reduction == "none") return loss;
  if (reduction == "sum") return e.reduce("reduce_sum", loss);
  if (reduction != "mean") invalid("unknown reduction '{}'", reduction);
  return e.add("div", {e.reduce("reduce_sum", loss), e.reduce("reduce_sum", weight)});
}

Names expand_cross_entropy(Expansion& e) {
  const std::string log_chances = e.add("log_softmax", {e.input(0)}, {{"axis", 1}});
  return {likelihood_loss(e, log_chances), log_chances};
}

Names expand_stft(Expansion& e) {
  // PyTorch leaves out the axis of a real signal's one part.
  const std::string signal = e.choose(e.has_rank(e.input(0), 2), e.unsqueeze(e.input(0), {2}), e.input(0));
  const std::string length = e.has(3)   ? e.reshape(e.cast(e.input(3), DType::int64), {1})
                             : e.has(2) ? e.size(e.input(2), 0)
                                        : e.size(signal, 1);
  const std::string step = e.reshape(e.cast(e.input(1), DType::int64), {});
  const std::string count = e.with("add", e.add("div", {e.add("sub", {e.size(signal, 1), length}), step}), 1);
  const std::string places =
      e.add("add", {e.unsqueeze(e.add("mul", {e.count(count), step}), {1}), e.count(length)});
  std::string frames = e.add("gather", {signal, places}, {{"axis", 1}});
  if (e.has(2)) frames = e.add("mul", {frames, e.unsqueeze(e.input(2), {1})});
  return {e.add("dft", {frames}, {{"onesided", e.integer("onesided", 1)}})};
}

// A negative amount of padding crops.
Names expand_center_crop_pad(Expansion& e) {
  const Ints axes = e.integers("axes");
  const std::string sizes = e.add("shape", {e.input(0)});
  const std::string more = e.add("sub", {e.cast(e.input(1), DType::int64),
                                         axes.empty() ? sizes : e.add("gather", {sizes, e.list(axes)})});
  const std::string before = e.with("div", more, 2);
  return {e.add("pad", {e.input(0), e.concat({before, e.add("sub", {more, before})}, 0), "",
                        axes.empty() ? "" : e.list(axes)})};
}

Names expand_causal_conv(Expansion& e) {
  const std::string& x = e.input(0);
  const int64_t dilation = e.integer("dilation", 1);
  const std::string reach =
      e.with("mul", e.with("sub", e.size(e.input(1), 2), 1), static_cast<double>(dilation));
  const std::string past =
      e.has(3) ? e.input(3) : e.expand(e.like(x, 0), {e.size(x, 0), e.size(x, 1), reach});
  const std::string all = e.concat({past, x}, 2);
  const std::string taps = e.with("mul", e.count(e.size(e.input(1), 2)), static_cast<double>(dilation));
  const std::string windows =
      e.add("gather", {all, e.add("add", {e.unsqueeze(e.count(e.size(x, 2)), {1}), taps})}, {{"axis", 2}});
  const std::string sums = e.plus(e.reduce("reduce_sum", e.add("mul", {windows, e.input(1)}), {3}),
                                  e.has(2) ? e.unsqueeze(e.input(2), {1}) : "");
  const std::string activation = e.text("activation", "none");
  if (activation != "none" && activation != "silu" && activation != "swish")
    invalid("unknown activation '{}'", activation);
  return {activation == "none" ? sums : e.add("swish", {sums}), e.slice(all, 2, e.size(x, 2))};
}

Names expand_grouped_mat_mul(Expansion& e) {
  const std::string weights = e.integer("transB", 0) != 0 ? e.transpose(e.input(1), {0, 2, 1}) : e.input(1);
  const std::string products =
      e.add("mat_mul", {e.unsqueeze(e.input(0), {1, 2}), e.add("gather", {weights, e.input(2)})});
  return {e.plus(e.pick(products, 2, 0), e.has(3) ? e.add("gather", {e.input(3), e.input(2)}) : "")};
}

// As float32.
std::string drawn(Expansion& e, const std::string& shape, const char* distribution) {
  Attrs attrs = e.attrs({"seed"});
  attrs["distribution"] = distribution;
  return e.add("random", {shape, e.draft().loop_trip()}, attrs);
}

// In the node's "dtype", or else in that of its input.
std::string typed_as_asked(Expansion& e, const std::string& value) {
  if (e.has(0) && !e.node().has_attr("dtype")) return e.add("cast_like", {value, e.input(0)});
  return e.cast(value, to_dtype(e.integer("dtype", 1)));
}

Names expand_random(Expansion& e) {
  const std::string shape = e.has(0) ? e.add("shape", {e.input(0)}) : e.list(e.integers("shape"));
  const bool is_normal = e.node().op.starts_with("RandomNormal");
  const double offset = e.number(is_normal ? "mean" : "low", 0);
  const double scale = is_normal ? e.number("scale", 1) : e.number("high", 1) - offset;
  return {typed_as_asked(
      e, e.with("add", e.with("mul", drawn(e, shape, is_normal ? "normal" : "uniform"), scale), offset))};
}

Names expand_bernoulli(Expansion& e) {
  return {typed_as_asked(e, e.add("less", {drawn(e, e.add("shape", {e.input(0)}), "uniform"),
                                           e.cast(e.input(0), DType::float32)}))};
}

// The largest logit, once each has Gumbel's noise.
Names expand_multinomial(Expansion& e) {
  const std::string logits = e.cast(e.input(0), DType::float32);
  const std::string uniform =
      drawn(e, e.shape({e.size(logits, 0), e.integer("sample_size", 1), e.size(logits, 1)}), "uniform");
  const std::string noisy =
      e.add("sub", {e.unsqueeze(logits, {1}), e.add("log", {e.add("neg", {e.add("log", {uniform})})})});
  return {e.cast(e.add("arg_max", {noisy}, {{"axis", 2}, {"keepdims", 0}}), to_dtype(e.integer("dtype", 6)))};
}

}  // namespace

Expanders standard_expanders() {
  return {
      {"Bernoulli", expand_bernoulli},
      {"CausalConvWithState", expand_causal_conv},
      {"CenterCropPad", expand_center_crop_pad},
      {"GeGLU",
       [](Expansion& e) {
         return Names{e.add("mul", {e.add("gelu", {e.input(0)}, e.attrs({"approximate"})), e.input(1)})};
       }},
      {"GroupedMatMul", expand_grouped_mat_mul},
      {"LogCumSumExp",
       [](Expansion& e) {
         return Names{e.add("log_cum_sum_exp", {e.input(0), e.scalar(e.integer("axis", 0))})};
       }},
      {"Multinomial", expand_multinomial},
      {"NegativeLogLikelihoodLoss", [](Expansion& e) { return Names{likelihood_loss(e, e.input(0))}; }},
      {"RandomNormal", expand_random},
      {"RandomNormalLike", expand_random},
      {"RandomUniform", expand_random},
      {"RandomUniformLike", expand_random},
      {"SoftmaxCrossEntropyLoss", expand_cross_entropy},
      {"STFT", expand_stft},
      {"SwiGLU",
       [](Expansion& e) {
         return Names{e.add("mul", {e.add("swish", {e.input(0)}, e.attrs({"alpha"})), e.input(1)})};
       }},
  };
}

}  // namespace vkfuse::onnx
