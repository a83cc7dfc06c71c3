#include <cmath>
#include <limits>

#include "base/error.hpp"
#include "recipes.hpp"

namespace vkfuse::recipes {
namespace {

constexpr int64_t kLongestRow = 1024;

Value with_rows(GraphMaker& make, const Value& x, size_t least_rank) {
  Value rows = with_rank(make, x, std::max(least_rank, make.shape(x).size()));
  if (make.shape(rows).back() > kLongestRow) invalid("its weights would be large");
  return rows;
}

double inverse_root(int64_t count) { return 1 / std::sqrt(static_cast<double>(count)); }

Value linear(GraphMaker& make, const Value& x, int64_t columns) {
  const int64_t depth = make.shape(x).back();
  const Value result = make.op("mat_mul", {x, make.weights({depth, columns}, 1.7 * inverse_root(depth))});
  return make.one_in(4) ? result : make.op("add", {result, make.weights({columns})});
}

Value layer_norm(GraphMaker& make, const Value& x) {
  const Shape row{make.shape(x).back()};
  if (!make.one_in(3))
    return make.op("layer_normalization", {x, make.weights(row, 0.5, 1), make.weights(row)});
  const Value last = make.list({-1});
  const Value centred = make.op("sub", {x, make.op("reduce_mean", {x, last})});
  const Value variance = make.op("reduce_mean", {make.op("pow", {centred, make.scalar(2)}), last});
  const Value normal =
      make.op("div", {centred, make.op("sqrt", {make.op("add", {variance, make.scalar(1e-3)})})});
  return make.op("add", {make.op("mul", {normal, make.weights(row, 0.5, 1)}), make.weights(row)});
}

// [batch, tokens, width] projected to [batch, heads, tokens, size].
Value heads_of(GraphMaker& make, const Value& x, int64_t heads, int64_t size) {
  const Shape shape = make.shape(x);
  return make.transpose(make.reshape(linear(make, x, heads * size), {shape[0], shape[1], heads, size}),
                        {0, 2, 1, 3});
}

// Scores of which some, and often whole rows, are replaced.
Value filled(GraphMaker& make, const Value& scores) {
  Shape shape = make.shape(scores);
  for (int64_t& size : shape) size = make.one_in(2) ? 1 : size;
  const Value hidden = make.integer_input({DType::boolean, shape}, 0, 1);
  const double lowest = make.extremes() == Extremes::all ? std::numeric_limits<float>::lowest() : -HUGE_VAL;
  const Value fill = make.scalar(make.one_of({lowest, -HUGE_VAL, -1024.0, 0.5}));
  return make.op("where", make.one_in(2) ? Names{hidden, fill, scores} : Names{hidden, scores, fill});
}

}  // namespace

Value product(GraphMaker& make, const Value& x) {
  const Value left = with_rows(make, x, 2);
  const int64_t columns = channel_count(make);
  Shape shape = make.shape(left);
  const int64_t depth = shape.back();
  if (make.one_in(2)) return linear(make, left, columns);
  if (make.one_in(3)) {
    return make.op("gemm",
                   {with_rank(make, left, 2), make.weights({columns, depth}, inverse_root(depth)),
                    make.weights({columns})},
                   {{"transB", 1}, {"alpha", make.one_of({1.0, 0.5})}});
  }
  const int64_t rows = shape.end()[-2];
  if (rows <= kLongestRow && make.one_in(3)) {
    return make.op("mat_mul", {make.weights({columns, rows}, inverse_root(rows)), left});
  }
  shape.end()[-2] = depth;
  shape.back() = columns;
  if (shape.size() > 2 && make.one_in(2)) shape[0] = 1;
  if (element_count(shape) > kLongestRow * 32) invalid("the right factor would be large");
  return make.op("mat_mul", {left, make.input(shape)});
}

Value reduction(GraphMaker& make, const Value& x) {
  const Value data = make.rank(x) == 0 ? with_rank(make, x, 1) : x;
  Ints axes{make.between(0, make.rank(data) - 1)};
  if (make.one_in(8)) {
    return make.op("cum_sum",
                   {data, make.constant(Tensor::scalar(DType::int64, static_cast<double>(axes[0])))},
                   {{"reverse", make.between(0, 1)}, {"exclusive", make.between(0, 1)}});
  }
  if (make.one_in(8)) {  // of exact values, which tie often
    const Value place =
        make.op(make.one_of({"arg_max", "arg_min"}), Names(1, make.exact_input(make.shape(data))),
                {{"axis", axes[0]}, {"select_last_index", make.between(0, 1)}});
    return make.op("add", {data, make.cast(place, "float32")});
  }
  for (int64_t axis = axes[0] + 1; axis < make.rank(data); ++axis) {
    if (make.one_in(2)) axes.push_back(axis);
  }
  const char* op = make.one_of({"reduce_mean", "reduce_mean", "reduce_sum", "reduce_max", "reduce_min",
                                "reduce_l2", "reduce_log_sum_exp"});
  if (make.one_in(2)) return make.op(op, {data, make.list(axes)}, {{"keepdims", 0}});
  const Value reduced = make.op(op, {data, make.list(axes)});
  return make.one_in(2) ? reduced : make.op("sub", {data, reduced});
}

Value normalization(GraphMaker& make, const Value& x) {
  const Value data = make.rank(x) < 2 ? with_rank(make, x, 2) : x;
  const int64_t axis = make.one_in(2) ? -1 : make.between(0, make.rank(data) - 1);
  const Shape channels{make.shape(data)[1]};
  switch (make.between(0, 5)) {
    case 0: return layer_norm(make, data);
    case 1:
      return make.op(make.one_of({"layer_normalization", "rms_normalization"}), {data}, {{"axis", axis}});
    case 2:
      return make.op("group_normalization", {data, make.weights(channels, 0.5, 1), make.weights(channels)},
                     {{"num_groups", make.one_of({int64_t{1}, int64_t{2}, channels[0]})}});
    default: return make.op(make.one_of({"softmax", "softmax", "log_softmax"}), {data}, {{"axis", axis}});
  }
}

Value attention(GraphMaker& make, const Value& x) {
  const Value tokens = with_rows(make, with_rank(make, x, 3), 3);
  const Shape shape = make.shape(tokens);
  const int64_t heads = make.between(1, 3);
  const int64_t size = make.one_of({3, 8, 12, 16, 16, 32, 64});
  const Value normal = make.one_in(2) ? layer_norm(make, tokens) : tokens;
  const Value context = make.one_in(3) ? make.input({shape[0], make.between(1, 70), shape[2]}) : normal;
  const int64_t keys = make.shape(context)[1];
  if (shape[0] * heads * shape[1] * keys > 30000) invalid("the scores would be large");
  const Value query = heads_of(make, normal, heads, size);
  const Value key = heads_of(make, context, heads, size);
  const Value value = heads_of(make, context, heads, size);
  const Value mask = make.one_in(2) ? "" : make.input({shape[0], 1, make.one_in(2) ? 1 : shape[1], keys});
  Value attended;
  if (make.one_in(2)) {
    attended = make.op("attention", {query, key, value, mask}, {{"is_causal", make.one_in(4) ? 1 : 0}});
  } else {
    Value scores = make.op("mat_mul", {query, make.transpose(key, {0, 1, 3, 2})});
    scores = make.op("mul", {scores, make.scalar(inverse_root(size))});
    if (!mask.empty()) scores = make.op("add", {scores, mask});
    while (make.one_in(2)) scores = filled(make, scores);
    Value weights = make.op("softmax", {scores});
    if (make.one_in(4)) weights = make.op("where", {make.op("is_nan", {weights}), make.scalar(0), weights});
    attended = make.op("mat_mul", {weights, value});
  }
  const Value merged =
      make.reshape(make.transpose(attended, {0, 2, 1, 3}), {shape[0], shape[1], heads * size});
  return make.op("add", {tokens, linear(make, merged, shape[2])});
}

Value feed_forward(GraphMaker& make, const Value& x) {
  const Value tokens = with_rows(make, x, 2);
  const Value normal = layer_norm(make, tokens);
  const Value hidden = activation(make, linear(make, normal, channel_count(make)));
  return make.op("add", {tokens, linear(make, hidden, make.shape(tokens).back())});
}

}  // namespace vkfuse::recipes
