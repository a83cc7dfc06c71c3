// softmax(q * k^T * scale + masks) * v = attention(q, k, v, mask, kept)
//
// Between the two products exporters put reshapes of the batch axes, any number of masks, casts around the
// softmax, and a guard that turns a wholly masked row from NaN to zero. The scale may sit on q, on k, or
// both. Convolutional networks keep their channels first, and so write the second product transposed.

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "graph/geometry.hpp"
#include "passes/algebra.hpp"
#include "passes/constants.hpp"
#include "passes/passes.hpp"

namespace vkfuse::passes {
namespace {

constexpr int kLongestChain = 8;
// A fused kernel keeps a row of q and one of the result close at hand. Longer rows do better as two products.
constexpr int64_t kLargestHead = 256;

// An `add` or a `where` on the scores.
struct Mask {
  const Node* node;
  size_t scores;  // the input that they are
};

struct Match {
  const Node* softmax = nullptr;
  const Node* product = nullptr;  // of q and k
  double scale = 1;
  std::vector<Mask> masks;  // the last first
  bool guarded = false;
  std::string weights;  // the operands of the second product
  std::string values;
  bool mirrored = false;  // it is written v^T * weights^T
  Names between;          // the values that the fused node never stores
};

Shape batch_of(const Shape& shape) { return {shape.begin(), shape.end() - 2}; }

Shape with_matrix(Shape batch, int64_t rows, int64_t columns) {
  batch.insert(batch.end(), {rows, columns});
  return batch;
}

bool casts(const Editor& editor, const Node& node, DType from, DType to) {
  return node.op == "copy" && editor.type(node.outputs[0]) == TensorType{to, editor.shape(node.inputs[0])} &&
         editor.type(node.inputs[0]).dtype == from;
}

// where(is_nan(p), 0, p)
bool is_guard(const Editor& editor, const Node& node) {
  if (node.op != "where" || uniform_value(editor, node.inputs[1]) != 0) return false;
  const Node* test = editor.producer(node.inputs[0], "is_nan");
  return test && test->inputs[0] == node.inputs[2] &&
         editor.type(node.outputs[0]) == editor.type(node.inputs[2]);
}

// Walks from the weights of the second product back to their softmax.
bool match_weights(const Editor& editor, std::string value, Match& match) {
  for (int depth = 0; depth < kLongestChain; ++depth) {
    const Node* node = editor.producer(value);
    if (!node) return false;
    if (node->op == "softmax") {
      match.softmax = node;
      return reduced_axes(editor.view(*node)) == std::vector<size_t>{editor.shape(value).size() - 1};
    }
    if (is_guard(editor, *node)) {
      match.guarded = true;
      match.between.push_back(node->inputs[0]);
      value = node->inputs[2];
      if (editor.readers(value).size() > 2 || editor.is_graph_output(value)) match.between.push_back(value);
    } else if (regroups_batch(editor, *node) || casts(editor, *node, DType::float32, DType::float16)) {
      value = node->inputs[0];
      match.between.push_back(value);
    } else {
      return false;
    }
  }
  return false;
}

bool may_be_scores(const Editor& editor, const Node& node, size_t input) {
  return editor.type(node.inputs[input]) == editor.type(node.outputs[0]);
}

// Walks from the softmax's input back to the first product. Masks come after any scale.
std::optional<Match> match_scores(const Editor& editor, const std::string& value, Match match, int depth) {
  const Node* node = editor.producer(value);
  if (!node || depth == kLongestChain) return std::nullopt;
  match.between.push_back(value);
  if (node->op == "mat_mul") {
    match.product = node;
    return match;
  }
  if (regroups_batch(editor, *node) || (depth == 0 && casts(editor, *node, DType::float16, DType::float32))) {
    return match_scores(editor, node->inputs[0], std::move(match), depth + 1);
  }
  if (const std::optional<Affine> step = affine_step(editor, *node); step && step->shift == 0) {
    match.scale *= step->scale;
    return match_scores(editor, step->base, std::move(match), depth + 1);
  }
  if ((node->op != "add" && node->op != "where") || match.scale != 1) return std::nullopt;
  for (size_t input = 0; input < node->inputs.size(); ++input) {
    if (!may_be_scores(editor, *node, input)) continue;
    Match masked = match;
    masked.masks.push_back({node, input});
    if (auto whole = match_scores(editor, node->inputs[input], std::move(masked), depth + 1)) return whole;
  }
  return std::nullopt;
}

// An operand of the first product without its constant factor, which joins the scale.
std::string unscaled(const Editor& editor, const std::string& value, double& scale) {
  const Affine affine = as_affine(editor, value);
  if (affine.shift != 0 || affine.scale <= 0 || !is_moderate(scale * affine.scale)) return value;
  scale *= affine.scale;
  return affine.base;
}

std::string obstacle(const Editor& editor, const Node& node, const Match& match) {
  for (const std::string& value : match.between) {
    if (editor.is_shared(value)) return fmt::format("'{}' is needed elsewhere", value);
  }
  const TensorType& q = editor.type(match.product->inputs[0]);
  const TensorType& v = editor.type(match.values);
  if (q.rank() < 2 || v.rank() < 2 || editor.type(match.product->inputs[1]).rank() < 2)
    return "an operand is a vector";
  if (q.dtype != v.dtype || q.dtype == DType::float64)
    return "its operands are not all float32 or all float16";
  if (q.count() == 0 || v.count() == 0 || editor.type(match.weights).count() == 0)
    return "an operand is empty";
  if (batch_of(editor.shape(node.outputs[0])) != batch_of(editor.shape(match.weights))) {
    return "the values have more batch axes than the scores";
  }
  if (std::max(q.shape.back(), v.shape[v.rank() - (match.mirrored ? 2 : 1)]) > kLargestHead) {
    return fmt::format("its heads are wider than {}", kLargestHead);
  }
  return match.scale > 0 && is_moderate(match.scale) ? "" : "its scale is negative or extreme";
}

// Gives operands the batch axes [batch, head] of the fused op.
class Heads {
 public:
  // Follows a 4-D mask if there is one, so that it need not be broadcast.
  Heads(Editor& editor, const Match& match) : build_(&editor.build()) {
    Shape batch = batch_of(editor.shape(match.product->outputs[0]));
    for (const Mask& mask : match.masks) {
      const Shape& shape = editor.shape(mask.node->outputs[0]);
      if (batch.size() != 2 && shape.size() == 4) batch = batch_of(shape);
    }
    const int64_t heads = batch.empty() ? 1 : batch.back();
    batch_ = {element_count(batch) / heads, heads};
  }

  // Of a matrix operand whose own batch axes broadcast to `batch`.
  std::string spread(const std::string& value, const Shape& batch) const {
    const Shape shape = padded(value, 2);
    const int64_t rows = shape[shape.size() - 2];
    const std::string whole = build_->broadcast(value, with_matrix(batch, rows, shape.back()));
    return build_->reshape(whole, with_matrix(batch_, rows, shape.back()));
  }

  // The same for a mask on `scores`, which may go on broadcasting along all but the keys.
  std::string spread_mask(const std::string& value, const Shape& scores) const {
    Shape shape = padded(value, scores.size());
    shape.back() = scores.back();
    std::string mask = build_->broadcast(value, shape);
    if (batch_of(scores) == batch_) return mask;
    if (element_count(batch_of(shape)) > 1) return spread(mask, batch_of(scores));
    return build_->reshape(mask, {1, 1, shape[shape.size() - 2], shape.back()});
  }

 private:
  Shape padded(const std::string& value, size_t rank) const {
    Shape shape = build_->shape(value);
    shape.insert(shape.begin(), rank - std::min(rank, shape.size()), 1);
    return shape;
  }

  Builder* build_;
  Shape batch_;
};

// Any chain of masks is where(kept, scores, 0) + bias: the bias is what they make of scores of zero.
struct Masking {
  std::string bias;
  std::string kept;
};

Masking combined_masks(Editor& editor, const Heads& heads, const Match& match) {
  Builder& build = editor.build();
  Masking all;
  for (auto mask = match.masks.rbegin(); mask != match.masks.rend(); ++mask) {
    const Names& inputs = mask->node->inputs;
    const auto spread = [&](size_t input) {
      return heads.spread_mask(inputs[input], editor.shape(mask->node->outputs[0]));
    };
    if (mask->node->op == "add") {
      const std::string term = spread(1 - mask->scores);
      all.bias = all.bias.empty() ? term : build.add("add", {all.bias, term});
      continue;
    }
    const std::string fill = spread(3 - mask->scores);
    Names choice{spread(0), fill, fill};
    choice[mask->scores] = all.bias.empty() ? build.scalar_like(fill, 0) : all.bias;
    all.bias = build.add("where", choice);
    const std::string keeps = mask->scores == 1 ? choice[0] : build.add("not", {choice[0]});
    all.kept = all.kept.empty() ? keeps : build.add("and", {all.kept, keeps});
  }
  return all;
}

std::string add_attention(Editor& editor, const Node& node, Match match) {
  const Heads heads(editor, match);
  Builder& build = editor.build();
  const Shape batch = batch_of(editor.shape(match.product->outputs[0]));
  const std::string q = heads.spread(unscaled(editor, match.product->inputs[0], match.scale), batch);
  const std::string k = heads.spread(unscaled(editor, match.product->inputs[1], match.scale), batch);
  const std::string v = heads.spread(match.values, batch_of(editor.shape(node.outputs[0])));
  const Ints swap{0, 1, 3, 2};
  Names inputs{q, build.transpose(k, swap), match.mirrored ? build.transpose(v, swap) : v};
  const Masking masking = combined_masks(editor, heads, match);
  if (!masking.bias.empty()) inputs.push_back(masking.bias);
  if (!masking.kept.empty()) {
    inputs.resize(kAttentionKept);
    inputs.push_back(masking.kept);
  }
  Attrs attrs{{"scale", match.scale}};
  if (match.guarded || !masking.bias.empty()) attrs["zero_rows"] = match.guarded ? "undefined" : "none";
  const std::string result = build.add("attention", inputs, attrs);
  return build.reshape(match.mirrored ? build.transpose(result, swap) : result,
                       editor.shape(node.outputs[0]));
}

Match second_product(const Editor& editor, const Node& node) {
  const Node* transpose = editor.producer(node.inputs[1], "transpose");
  if (transpose && editor.producer(transpose->inputs[0], "softmax")) {
    std::vector<size_t> order = permutation_of(editor.view(*transpose));
    std::swap(order.back(), order[order.size() - 2]);
    if (std::is_sorted(order.begin(), order.end())) {
      const std::string& weights = transpose->inputs[0];
      return {.weights = weights,
              .values = node.inputs[0],
              .mirrored = true,
              .between = {node.inputs[1], weights}};
    }
  }
  return {.weights = node.inputs[0], .values = node.inputs[1], .between = {node.inputs[0]}};
}

void visit(Editor& editor, const Node& node) {
  if (node.op != "mat_mul") return;
  Match weights = second_product(editor, node);
  if (!match_weights(editor, weights.weights, weights)) return;
  const std::optional<Match> match = match_scores(editor, weights.softmax->inputs[0], weights, 0);
  const std::string why =
      match ? obstacle(editor, node, *match) : "its scores are not a scaled and masked product";
  if (!why.empty()) return editor.refuse(*weights.softmax, "not made an attention: " + why);
  editor.replace(node, add_attention(editor, node, *match), "ends an attention");
}

}  // namespace

void find_attention(Editor& editor) { editor.sweep(visit); }

}  // namespace vkfuse::passes
