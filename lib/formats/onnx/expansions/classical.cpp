// The operators of ai.onnx.ml that take and give tensors of numbers.

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "formats/onnx/expansion.hpp"

namespace vkfuse::onnx {
namespace {

std::string features(Expansion& e) { return e.cast(e.input(0), DType::float32); }

Names expand_scaler(Expansion& e) {
  std::string x = features(e);
  for (const auto& [key, op] : {std::pair("offset", "sub"), std::pair("scale", "mul")}) {
    if (const std::vector<double> values = e.numbers(key); !values.empty())
      x = e.add(op, {x, e.floats(values)});
  }
  return {x};
}

Names expand_normalizer(Expansion& e) {
  const std::string norm = e.text("norm", "MAX");
  if (norm != "MAX" && norm != "L1" && norm != "L2") invalid("unknown norm '{}'", norm);
  const std::string x = features(e);
  const std::string size = e.add(norm == "MAX"  ? "reduce_max"
                                 : norm == "L1" ? "reduce_l1"
                                                : "reduce_l2",
                                 {x, e.list({-1})});
  return {e.add("where", {e.with("equal", size, 0), x, e.add("div", {x, size})})};
}

Names expand_imputer(Expansion& e) {
  const std::string& x = e.input(0);
  const double missing = e.number("replaced_value_float", 0);
  const int64_t missing_integer = e.integer("replaced_value_int64", 0);
  if (const Ints fills = e.integers("imputed_value_int64s"); !fills.empty())
    return {e.add("where", {e.add("equal", {x, e.scalar(missing_integer)}), e.list(fills), x})};
  return {e.add("where", {std::isnan(missing) ? e.add("is_nan", {x}) : e.with("equal", x, missing),
                          e.floats(e.numbers("imputed_value_floats")), x})};
}

Names expand_feature_extractor(Expansion& e) {
  const std::string picked = e.add("gather", {e.input(0), e.reshape(e.input(1), {-1})}, {{"axis", -1}});
  return {e.choose(e.has_rank(picked, 1), e.unsqueeze(picked, {0}), picked)};
}

// [items, outputs]
std::string linear_scores(Expansion& e, int64_t outputs) {
  const std::string x = features(e);
  const std::string weights =
      e.transpose(e.reshape(e.floats(e.numbers("coefficients")), {outputs, -1}), {1, 0});
  const std::vector<double> intercepts = e.numbers("intercepts");
  return e.plus(e.add("mat_mul", {e.reshape(x, {-1, e.size(x, -1)}), weights}),
                intercepts.empty() ? "" : e.floats(intercepts));
}

std::string post_transformed(Expansion& e, const std::string& scores) {
  const std::string transform = e.text("post_transform", "NONE");
  if (transform == "NONE") return scores;
  if (transform != "SOFTMAX" && transform != "LOGISTIC") unsupported("the transform {}", transform);
  return e.add(transform == "SOFTMAX" ? "softmax" : "sigmoid", {scores});
}

Names expand_linear_classifier(Expansion& e) {
  e.integer("multi_class", 0);
  const Ints labels = e.integers("classlabels_ints");
  if (labels.size() < 2)
    unsupported("labels that are strings; vkfuse's provider leaves them to ONNX Runtime");
  if (e.numbers("intercepts").size() != labels.size()) unsupported("one score for two classes");
  const std::string scores = linear_scores(e, std::ssize(labels));
  return {e.add("gather", {e.list(labels), e.add("arg_max", {scores}, {{"axis", 1}, {"keepdims", 0}})}),
          post_transformed(e, scores)};
}

Names expand_one_hot_encoder(Expansion& e) {
  const Ints categories = e.integers("cats_int64s");
  if (e.integer("zeros", 1) == 0) unsupported("failing on an unknown category");
  return {e.cast(e.add("equal", {e.unsqueeze(e.cast(e.input(0), DType::int64), {-1}), e.list(categories)}),
                 DType::float32)};
}

}  // namespace

Expanders classical_expanders() {
  return {
      {"ai.onnx.ml.ArrayFeatureExtractor", expand_feature_extractor},
      {"ai.onnx.ml.Binarizer",
       [](Expansion& e) {
         return Names{
             e.add("cast_like", {e.with("greater", features(e), e.number("threshold", 0)), e.input(0)})};
       }},
      {"ai.onnx.ml.Imputer", expand_imputer},
      {"ai.onnx.ml.LinearClassifier", expand_linear_classifier},
      {"ai.onnx.ml.LinearRegressor",
       [](Expansion& e) { return Names{post_transformed(e, linear_scores(e, e.integer("targets", 1)))}; }},
      {"ai.onnx.ml.Normalizer", expand_normalizer},
      {"ai.onnx.ml.OneHotEncoder", expand_one_hot_encoder},
      {"ai.onnx.ml.Scaler", expand_scaler},
  };
}

}  // namespace vkfuse::onnx
