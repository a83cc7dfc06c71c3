#include <algorithm>
#include <cmath>

#include "graph/ops/support.hpp"

namespace vkfuse {
namespace {

enum Operand : size_t { kQuery, kKey, kValue, kMask, kPastKey, kPastValue, kLengths, kKept };
static_assert(kMask == kAttentionMask && kPastKey == kAttentionPast && kLengths == kAttentionLengths &&
              kKept == kAttentionKept);
enum Result : size_t { kAttended, kPresentKey, kPresentValue, kScores };

// Each is [batch, heads, tokens, size].
struct Heads {
  std::string query;
  std::string key;
  std::string value;
};

// Returns the shape of the scores.
Shape check_heads(const NodeView& view, const Shape& q, const Shape& k, const Shape& v) {
  const bool grouped = k[1] == q[1] || (k[1] > 0 && q[1] % k[1] == 0);
  if (k[0] != q[0] || !grouped || k[3] != q[3] || part(v, 0, 3) != part(k, 0, 3)) {
    invalid("as [batch,heads,tokens,size], query '{}' {}, key '{}' {} and value '{}' {} do not match",
            view.name(kQuery), to_string(q), view.name(kKey), to_string(k), view.name(kValue), to_string(v));
  }
  return {q[0], q[1], q[2], k[2]};
}

bool is_primitive(const NodeView& view) {
  const Node& node = view.node();
  const bool plain = node.has_attr("scale") && reach_of(node) == std::pair<int64_t, int64_t>(-1, -1) &&
                     node.float_attr("softcap", 0) <= 0 && !node.has_input(kPastKey) &&
                     !node.has_input(kPastValue) && !node.has_input(kLengths) &&
                     !node.has_output(kPresentKey) && !node.has_output(kPresentValue) &&
                     !node.has_output(kScores);
  if (!plain || view.rank(kQuery) != 4 || view.shape(kKey)[1] != view.shape(kQuery)[1]) return false;
  if (view.dtype(kValue) != view.dtype(kQuery)) return false;
  if (!node.has_input(kMask)) return true;
  return view.dtype(kMask) == view.dtype(kQuery) &&
         broadcasts_to(view.shape(kMask), joined(part(view.shape(kQuery), 0, 3), {view.shape(kKey)[2]}));
}

Types infer_attention(const NodeView& view) {
  const Shape scores = check_heads(view, view.shape(kQuery), view.shape(kKey), view.shape(kValue));
  element_count(scores);
  if (view.node().has_input(kKept)) {
    require_type(view, kKept, Accepts::bools);
    require_broadcast_to(view, kKept, scores);
  }
  return {{view.dtype(kQuery), joined(part(scores, 0, 3), {view.shape(kValue)[3]})}};
}

// [batch, tokens, heads * size] as [batch, heads, tokens, size]. A tensor of rank 4 is that already.
std::string split_heads(const NodeView& view, Builder& builder, size_t input, std::string_view heads_attr) {
  const Shape& shape = view.shape(input);
  if (shape.size() == 4) return view.name(input);
  const int64_t heads = positive_attr(view.node(), heads_attr);
  if (shape[2] % heads != 0)
    invalid("{}, which does not divide into {} heads", state_input(view, input), heads);
  return builder.transpose(builder.reshape(view.name(input), {shape[0], shape[1], heads, shape[2] / heads}),
                           {0, 2, 1, 3});
}

// The reverse, if the node's first input has rank 3.
std::string merge_heads(const NodeView& view, Builder& builder, const std::string& value) {
  if (view.rank(0) == 4) return value;
  const Shape& shape = builder.shape(value);
  return builder.reshape(builder.transpose(value, {0, 2, 1, 3}), {shape[0], shape[2], shape[1] * shape[3]});
}

std::string after_past(const NodeView& view, Builder& builder, size_t input, size_t past) {
  const std::string present = split_heads(view, builder, input, "kv_num_heads");
  return view.node().has_input(past) ? builder.add("concat", {view.name(past), present}, {{"axis", 2}})
                                     : present;
}

// Each head serves that many neighbouring heads of the query.
std::string repeat_heads(Builder& builder, const std::string& value, int64_t heads) {
  const Shape& s = builder.shape(value);
  if (s[1] == heads) return value;
  const std::string spread = builder.broadcast(builder.reshape(value, {s[0], s[1], 1, s[2], s[3]}),
                                               {s[0], s[1], heads / s[1], s[2], s[3]});
  return builder.reshape(spread, {s[0], heads, s[2], s[3]});
}

// The node's own mask in additive form. One that is too short hides the keys that it does not reach.
std::string given_bias(const NodeView& view, Builder& builder, const Shape& scores,
                       const std::string& hidden) {
  const std::string& mask = view.name(kMask);
  std::string bias = view.dtype(kMask) == DType::boolean
                         ? builder.add("where", {mask, builder.scalar_like(hidden, 0), hidden})
                         : builder.cast(mask, view.dtype(kQuery));
  Shape reached = scores;
  if (const int64_t keys = view.rank(kMask) > 0 ? view.shape(kMask).back() : 1;
      keys != 1 && keys < scores[3]) {
    bias = builder.add("pad", {bias, builder.list({0, scores[3] - keys}), hidden, builder.list({-1})});
    reached[3] = keys;
  }
  require_broadcast_to(view, kMask, reached);
  return bias;
}

// The conditions under which a query sees a key. The queries follow the past, or else end with the real keys.
Names visibility(const NodeView& view, Builder& builder, const Shape& scores) {
  const Node& node = view.node();
  const auto [left, right] = reach_of(node);
  Names visible;
  std::string lengths;
  if (node.has_input(kLengths)) {
    require_type(view, kLengths, Accepts::indices);
    require_shape(view, kLengths, {scores[0]});
    lengths = builder.reshape(view.name(kLengths), {scores[0], 1, 1, 1});
    const std::string keys = builder.cast(positions(builder, scores, 3), view.dtype(kLengths));
    visible.push_back(builder.add("less", {keys, lengths}));
  }
  if (left < 0 && right < 0) return visible;
  std::string ahead = builder.add("sub", {positions(builder, scores, 3), positions(builder, scores, 2)});
  int64_t offset = node.has_input(kPastKey) ? view.shape(kPastKey)[2] : 0;
  if (!lengths.empty() && !node.has_input(kPastKey)) {
    ahead = builder.add("sub", {builder.cast(ahead, view.dtype(kLengths)), lengths});
    offset = -scores[2];
  }
  const auto bound = [&](std::string_view op, int64_t distance) {
    visible.push_back(
        with_scalar(builder, op, ahead, static_cast<double>(offset) + static_cast<double>(distance)));
  };
  if (left >= 0) bound("greater_or_equal", -left);
  if (right >= 0) bound("less_or_equal", right);
  return visible;
}

// What is added to the scores, or an empty name.
std::string bias_of(const NodeView& view, Builder& builder, const Shape& scores) {
  const Node& node = view.node();
  const Names visible = visibility(view, builder, scores);
  if (visible.empty() && !node.has_input(kMask)) return {};
  const std::string hidden = builder.scalar_like(view.name(kQuery), -kInfinity);
  std::string bias =
      node.has_input(kMask) ? given_bias(view, builder, scores, hidden) : builder.scalar_like(hidden, 0);
  for (const std::string& condition : visible) bias = builder.add("where", {condition, bias, hidden});
  return bias;
}

// For the forms that change or show the scores. Returns the result, and the scores at the stage that is asked
// for.
Names attend_in_pieces(const NodeView& view, Builder& builder, const Heads& heads, const std::string& bias,
                       double scale) {
  const int64_t shown = view.node().int_attr("qk_matmul_output_mode", 0);
  if (shown < 0 || shown > 3)
    invalid("attribute 'qk_matmul_output_mode' is {}, but must be from 0 to 3", shown);
  const double cap = view.node().float_attr("softcap", 0);
  const DType dtype = view.dtype(kQuery);
  const auto wide = [&](const std::string& value) { return builder.cast(value, working_type(dtype)); };
  builder.keep_fp32();
  const std::string product =
      builder.add("mat_mul", {wide(heads.query), builder.transpose(wide(heads.key), {0, 1, 3, 2})});
  const std::string scaled = with_scalar(builder, "mul", product, scale);
  std::string capped = scaled;
  if (cap > 0)
    capped =
        with_scalar(builder, "mul", builder.add("tanh", {with_scalar(builder, "div", scaled, cap)}), cap);
  const std::string biased = bias.empty() ? capped : builder.add("add", {capped, wide(bias)});
  std::string weights = builder.add("softmax", {biased});
  if (!bias.empty()) {
    const std::string blind =
        with_scalar(builder, "equal", builder.add("reduce_max", {biased, builder.list({3})}), -kInfinity);
    weights = builder.add("where", {blind, builder.scalar_like(weights, 0), weights});
  }
  const std::string result = builder.add("mat_mul", {weights, wide(heads.value)});
  return {builder.cast(result, dtype), builder.cast(Names{scaled, capped, biased, weights}[shown], dtype)};
}

void check_operands(const NodeView& view) {
  require_rank(view, kQuery, 3, 4);
  for (const size_t input : {kQuery, kKey, kValue}) {
    require_type(view, input, Accepts::floats);
    require_rank(view, input, view.rank(kQuery), view.rank(kQuery));
  }
  require_same_type(view, kQuery, kKey);
  if (view.node().has_input(kPastKey) != view.node().has_input(kPastValue)) {
    invalid("it needs both a past key and a past value, or neither");
  }
}

Names lower_attention(const NodeView& view, Builder& builder) {
  check_operands(view);
  if (is_primitive(view)) return {};
  const Node& node = view.node();
  if (node.has_input(kKept) || node.has_attr("zero_rows"))
    invalid("an eighth input and 'zero_rows' go only with plain heads of rank 4, a 'scale' and a mask");
  const Heads given{split_heads(view, builder, kQuery, "q_num_heads"),
                    after_past(view, builder, kKey, kPastKey), after_past(view, builder, kValue, kPastValue)};
  const Shape& query = builder.shape(given.query);
  const Shape scores = check_heads(view, query, builder.shape(given.key), builder.shape(given.value));
  const Heads heads{given.query, repeat_heads(builder, given.key, scores[1]),
                    repeat_heads(builder, builder.cast(given.value, view.dtype(kQuery)), scores[1])};
  const std::string bias = bias_of(view, builder, scores);
  const double scale = node.float_attr("scale", 1 / std::sqrt(static_cast<double>(query[3])));
  const Names results =
      node.float_attr("softcap", 0) > 0 || node.has_output(kScores)
          ? attend_in_pieces(view, builder, heads, bias, scale)
          : Names{builder.add("attention", {heads.query, heads.key, heads.value, bias}, {{"scale", scale}}),
                  ""};
  return {merge_heads(view, builder, results[0]), given.key, given.value, results[1]};
}

// The cosines or sines of each token, as [batch, 1, tokens, pairs].
std::string rotation_table(const NodeView& view, Builder& builder, size_t input, const Shape& wanted) {
  constexpr size_t kPositions = 3;
  std::string table = view.name(input);
  if (view.node().has_input(kPositions)) table = builder.add("gather", {table, view.name(kPositions)});
  const Shape& shape = builder.shape(table);
  if (shape.size() != 3 || !broadcasts_to(shape, wanted)) {
    invalid("'{}' gives {}, but [batch,tokens,pairs] is {}", view.name(input), to_string(shape),
            to_string(wanted));
  }
  return builder.broadcast(builder.reshape(table, {shape[0], 1, shape[1], shape[2]}),
                           {shape[0], 1, shape[1], wanted[2]});
}

// Rotates pairs (a, b) of each head's leading elements: neighbours if interleaved, else one from each half.
Names lower_rotary_embedding(const NodeView& view, Builder& builder) {
  require_rank(view, 0, 3, 4);
  require_type(view, 0, Accepts::floats);
  require_same_type(view, 0, 2);
  const std::string x = split_heads(view, builder, 0, "num_heads");
  const Shape& shape = builder.shape(x);
  int64_t width = view.node().int_attr("rotary_embedding_dim", 0);
  if (width == 0) width = shape[3];
  if (width < 0 || width > shape[3] || width % 2 != 0) {
    invalid("it rotates {} elements, which must be an even number up to the head size {}", width, shape[3]);
  }
  const bool interleaved = view.node().int_attr("interleaved", 0) != 0;
  const auto paired = [&](const std::string& a, const std::string& b) {
    if (!interleaved) return builder.add("concat", {a, b}, {{"axis", 3}});
    const Shape column = joined(builder.shape(a), {1});
    return builder.reshape(
        builder.add("concat", {builder.reshape(a, column), builder.reshape(b, column)}, {{"axis", 4}}),
        joined(part(column, 0, 3), {width}));
  };
  const std::string turned = builder.slice(x, 3, 0, width);
  const auto half = [&](int64_t which) {
    if (!interleaved) return builder.slice(turned, 3, which * width / 2, (which + 1) * width / 2);
    return builder.add("slice", {turned, builder.list({which}), builder.list({width}), builder.list({3}),
                                 builder.list({2})});
  };
  const auto times = [&](const std::string& value, size_t table) {
    const std::string rows = rotation_table(view, builder, table, {shape[0], shape[2], width / 2});
    return builder.add("mul", {value, paired(rows, rows)});
  };
  // As PyTorch writes it, which takes the fewest views, and so fits into its reader.
  const std::string along = times(turned, 1);
  const std::string minus = builder.add("neg", {half(1)});
  std::string result = builder.add("add", {along, times(paired(minus, half(0)), 2)});
  if (width < shape[3])
    result = builder.add("concat", {result, builder.slice(x, 3, width, shape[3])}, {{"axis", 3}});
  return {merge_heads(view, builder, result)};
}

}  // namespace

std::pair<int64_t, int64_t> reach_of(const Node& attention) {
  const int64_t left = attention.int_attr("left_window_size", -1);
  const int64_t right = attention.int_attr("right_window_size", -1);
  if (std::min(left, right) < -1)
    invalid("a window size is {}, but must be at least -1", std::min(left, right));
  return {left, attention.int_attr("is_causal", 0) != 0 ? 0 : right};
}

ZeroRows zero_rows_of(const Node& attention) {
  const std::string rows = choice_of(attention, "zero_rows");
  if (rows == "undefined") return ZeroRows::undefined;
  return rows == "masked" && attention.has_input(kMask) ? ZeroRows::masked : ZeroRows::none;
}

std::vector<Schema> attention_ops() {
  return {
      // The softmax is always at least float32, whatever softmax_precision says.
      {.name = "attention",
       .traits = trait::kMultiplies,
       .min_inputs = 3,
       .max_inputs = 8,
       .max_outputs = 4,
       .attrs = {{"is_causal"},
                 {"kv_num_heads"},
                 {"left_window_size"},
                 {"q_num_heads"},
                 {"qk_matmul_output_mode"},
                 {"right_window_size"},
                 {"scale", AttrType::number},
                 {"softcap", AttrType::number},
                 {"softmax_precision"},
                 {"zero_rows", AttrType::string, 0, {"masked", "none", "undefined"}}},  // not ONNX's
       .infer = infer_attention,
       .lower = lower_attention},
      {.name = "rotary_embedding",
       .kind = OpKind::composite,
       .min_inputs = 3,
       .max_inputs = 4,
       .attrs = {{"interleaved"}, {"num_heads"}, {"rotary_embedding_dim"}},
       .lower = lower_rotary_embedding},
  };
}

}  // namespace vkfuse
