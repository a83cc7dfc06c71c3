// The rules of attention and of rotary embedding. Heads are [batch, heads, tokens, size].

#include <cmath>

#include "graph/ops/support.hpp"
#include "sizes/tracer.hpp"

namespace vkfuse::sizes {
namespace {

std::string swap_heads_and_tokens(Tracer& tracer, const std::string& value) {
  return tracer.apply("transpose", {value}, {{"perm", Ints{0, 2, 1, 3}}});
}

std::string heads_of(Tracer& tracer, const Node& node, size_t input, const char* count_attr) {
  const Sizes dims = tracer.dims(node.inputs[input]);
  if (dims.size() == 4) return node.inputs[input];
  const int64_t count = positive_attr(node, count_attr);
  return swap_heads_and_tokens(
      tracer, tracer.reshaped(node.inputs[input], {dims[0], dims[1], count, tracer.fixed(dims[2]) / count}));
}

// The keys or the values after their past, which is also the output of the same number.
std::string present(Tracer& tracer, const Node& node, size_t input) {
  std::string heads = heads_of(tracer, node, input, "kv_num_heads");
  const std::string output = node.has_output(input) ? node.outputs[input] : "";
  const size_t past = kAttentionPast + input - 1;
  if (node.has_input(past)) return tracer.apply("concat", {node.inputs[past], heads}, {{"axis", 2}}, output);
  if (!output.empty()) tracer.finish(node, heads, input);
  return heads;
}

// The node's own mask in additive form. One that is too short hides the keys that it does not reach.
std::string given_bias(Tracer& tracer, const Node& node, const Size& keys, const std::string& hidden) {
  const DType dtype = tracer.dtype(hidden);
  if (!node.has_input(kAttentionMask)) return tracer.scalar(dtype, 0);
  const std::string& mask = node.inputs[kAttentionMask];
  std::string bias = tracer.dtype(mask) == DType::boolean
                         ? tracer.apply("where", {mask, tracer.scalar(dtype, 0), hidden})
                         : tracer.cast(mask, dtype);
  const Size reached = tracer.dims(mask).empty() ? 1 : tracer.dims(mask).back();
  if (tracer.live(reached) == 1 || tracer.live(reached) >= tracer.live(keys)) return bias;
  tracer.require_at_least(reached, 2);
  tracer.require_at_least(keys, reached);
  return tracer.apply("pad", {bias, tracer.list({0, keys - reached}), hidden, tracer.list({-1})});
}

// The conditions under which a query sees a key. The queries follow the past, or else end with the real keys.
Names visibility(Tracer& tracer, const Node& node, const Sizes& scores) {
  const bool has_lengths = node.has_input(kAttentionLengths);
  const DType dtype = has_lengths ? tracer.dtype(node.inputs[kAttentionLengths]) : DType::int32;
  const auto number = [&](int64_t value) { return tracer.scalar(dtype, static_cast<double>(value)); };
  const auto [left, right] = reach_of(node);
  if (!has_lengths && left < 0 && right < 0) return {};
  const std::string keys =
      tracer.add("range", {number(0), number(tracer.capacity(scores[3])), number(1)}, {scores[3]});
  Names visible;
  std::string lengths;
  if (has_lengths) {
    tracer.require_equal(tracer.dims(node.inputs[kAttentionLengths])[0], scores[0]);
    lengths = tracer.reshaped(node.inputs[kAttentionLengths], {scores[0], 1, 1, 1});
    visible.push_back(tracer.apply("less", {keys, lengths}));
  }
  if (left < 0 && right < 0) return visible;
  const bool has_past = node.has_input(kAttentionPast);
  const Size first = has_past ? tracer.dims(node.inputs[kAttentionPast])[2] : has_lengths ? 0 - scores[2] : 0;
  const std::string places =
      tracer.table(fmt::format("{} queries from {}", scores[2].text(), first.text()), dtype, {scores[2], 1},
                   [first, count = scores[2]](const Point& point, Tensor& table) {
                     for (int64_t i = 0, start = first.at(point), end = count.at(point); i < end; ++i)
                       table.set_int(i, start + i);
                   });
  std::string ahead = tracer.apply("sub", {keys, places});
  if (has_lengths && !has_past) ahead = tracer.apply("sub", {ahead, lengths});
  if (left >= 0) visible.push_back(tracer.apply("greater_or_equal", {ahead, number(-left)}));
  if (right >= 0) visible.push_back(tracer.apply("less_or_equal", {ahead, number(right)}));
  return visible;
}

// Any other form gives its scores, or is one that the passes wrote, or is at fault.
bool is_usual(Tracer& tracer, const Node& node) {
  const size_t rank = tracer.dims(node.inputs[0]).size();
  return (rank == 3 || rank == 4) && tracer.dims(node.inputs[1]).size() == rank &&
         tracer.dims(node.inputs[2]).size() == rank && !node.has_output(3) && node.has_output(0) &&
         !node.has_input(kAttentionKept) && !node.has_attr("zero_rows") &&
         node.has_input(kAttentionPast) == node.has_input(kAttentionPast + 1) &&
         (!node.has_input(kAttentionLengths) ||
          (tracer.dims(node.inputs[kAttentionLengths]).size() == 1 &&
           (tracer.dtype(node.inputs[kAttentionLengths]) == DType::int64 ||
            tracer.dtype(node.inputs[kAttentionLengths]) == DType::int32)));
}

// All that hides a key goes into one mask, and spare keys are zeros that it hides too.
bool trace_heads(Tracer& tracer, const Node& node) {
  if (!is_usual(tracer, node)) return false;
  const std::string query = heads_of(tracer, node, 0, "q_num_heads");
  const std::string key = present(tracer, node, 1);
  const std::string value = present(tracer, node, 2);
  const Sizes q = tracer.dims(query);
  const Sizes k = tracer.dims(key);
  const Sizes v = tracer.dims(value);
  tracer.pin({q[1], q[3], k[1], k[3], v[1], v[3]});
  tracer.require_equal(q[0], k[0]);
  tracer.require_equal(q[0], v[0]);
  tracer.require_equal(k[2], v[2]);
  tracer.require_at_least(k[2], 1);

  const Sizes scores{q[0], q[1], q[2], k[2]};
  const Names visible = visibility(tracer, node, scores);
  std::string bias;
  if (node.has_input(kAttentionMask) || !visible.empty() || k[2].varies()) {
    const std::string hidden = tracer.scalar(tracer.dtype(query), -HUGE_VAL);
    bias = given_bias(tracer, node, k[2], hidden);
    const Sizes all = tracer.broadcast(scores, tracer.dims(bias));
    for (size_t axis = 0; axis < scores.size(); ++axis) tracer.require_equal(all[axis], scores[axis]);
    for (const std::string& condition : visible) bias = tracer.apply("where", {condition, bias, hidden});
    bias = tracer.apply("expand", {bias, tracer.list({k[2]})});
    bias = tracer.masked(bias, {tracer.dims(bias).size() - 1}, -HUGE_VAL);
  }
  Attrs attrs = node.attrs;
  for (const char* spent : {"is_causal", "left_window_size", "right_window_size"}) attrs.erase(spent);
  const auto with_zeros = [&](const std::string& heads) {
    return k[2].varies() ? tracer.masked(heads, {2}, 0) : heads;
  };
  std::string result = tracer.add("attention", {query, with_zeros(key), with_zeros(value), bias},
                                  {q[0], q[1], q[2], v[3]}, attrs);
  if (tracer.dims(node.inputs[0]).size() == 3)
    result = tracer.reshaped(swap_heads_and_tokens(tracer, result), {q[0], q[2], q[1] * v[3]});
  tracer.finish(node, result);
  return true;
}

// Each token turns by itself, once it has its rows of the tables.
bool trace_rotation(Tracer& tracer, Node node) {
  const Sizes dims = tracer.dims(node.inputs[0]);
  if (dims.size() != 3 && dims.size() != 4) return false;
  tracer.pin({dims.back(), dims.size() == 4 ? dims[1] : 0});
  const Sizes tokens{dims[0], dims[dims.size() - 2]};
  for (std::string& table : std::span(node.inputs).subspan(1, 2)) {
    if (node.has_input(3)) table = tracer.apply("gather", {table, node.inputs[3]});
    const Sizes rows = tracer.dims(table);
    if (rows.size() != 3) return false;
    tracer.pin({rows[2]});
    const Sizes all = tracer.broadcast(tokens, {rows[0], rows[1]});
    for (const size_t axis : {0, 1}) tracer.require_equal(all[axis], tokens[axis]);
  }
  node.inputs.resize(3);
  tracer.emit(node, dims);
  return true;
}

}  // namespace

bool trace_attention(Tracer& tracer, const Node& node) {
  if (node.op == "rotary_embedding") return trace_rotation(tracer, node);
  return node.op == "attention" && trace_heads(tracer, node);
}

}  // namespace vkfuse::sizes
