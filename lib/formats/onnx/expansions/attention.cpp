// The attention of com.microsoft, written as PyTorch exports it, so that the same passes find it. Heads are
// [batch, heads, tokens, size].

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "formats/onnx/expansion.hpp"

namespace vkfuse::onnx {
namespace {

void require_off(Expansion& e, std::initializer_list<const char*> keys) {
  for (const char* key : keys) {
    if (e.integer(key, 0) > 0) unsupported("its attribute '{}'", key);
  }
}

std::string into_heads(Expansion& e, const std::string& x, const Extent& heads) {
  return e.transpose(e.reshape(x, {0, 0, heads, e.add("div", {e.size(x, 2), e.shape({heads})})}),
                     {0, 2, 1, 3});
}

std::string out_of_heads(Expansion& e, const std::string& x) {
  return e.reshape(e.transpose(x, {0, 2, 1, 3}), {0, 0, e.add("mul", {e.size(x, 1), e.size(x, 3)})});
}

std::string attended(Expansion& e, const Names& heads, const std::string& bias) {
  const double given = e.number("scale", 0);
  const std::string scale =
      given != 0 ? e.like(heads[0], given)
                 : e.add("cast_like",
                         {e.with("pow", e.cast(e.reshape(e.size(heads[0], 3), {}), DType::float64), -0.5),
                          heads[0]});
  std::string scores =
      e.add("mul", {e.add("mat_mul", {heads[0], e.transpose(heads[1], {0, 1, 3, 2})}), scale});
  if (const double cap = e.number("softcap", 0); cap > 0)
    scores = e.with("mul", e.add("tanh", {e.with("div", scores, cap)}), cap);
  return out_of_heads(e, e.add("mat_mul", {e.add("softmax", {e.plus(scores, bias)}), heads[2]}));
}

// Which keys count, from a length for each item (and then perhaps a start), or from a mask of any rank.
std::string visible_keys(Expansion& e, const std::string& mask, const std::string& query,
                         const std::string& key) {
  const std::string batch = e.size(query, 0);
  const std::string twice = e.with("mul", batch, 2);
  const std::string keys = e.add("cast_like", {e.count(e.size(key, 2)), mask});
  const auto bound = [&](const char* op, const Extent& begin, const Extent& end) {
    return e.add(op, {keys, e.unsqueeze(e.slice(mask, 0, begin, end), {1, 2, 3})});
  };
  const std::string before_end = bound("less", 0, batch);
  const std::string by_lengths =
      e.choose(e.add("equal", {e.size(mask, 0), twice}),
               e.add("and", {before_end, bound("greater_or_equal", batch, twice)}), before_end);
  const std::string is_set = e.with("greater", mask, 0);
  return e.choose(e.has_rank(mask, 1), by_lengths,
                  e.choose(e.has_rank(mask, 2), e.unsqueeze(is_set, {1, 2}), e.unsqueeze(is_set, {1})));
}

// What both plain operators add to the scores, or an empty name.
std::string added_to_scores(Expansion& e, const Names& heads, const std::string& mask,
                            const std::string& given) {
  const std::string& query = heads[0];
  const double filter = e.number("mask_filter_value", -10000);
  std::string bias = mask.empty() ? given
                                  : e.plus(e.add("where", {visible_keys(e, mask, query, heads[1]),
                                                           e.like(query, 0), e.like(query, filter)}),
                                           given);
  if (e.integer("unidirectional", 0) == 0) return bias;
  const std::string own =
      e.add("add", {e.count(e.size(query, 2)), e.add("sub", {e.size(heads[1], 2), e.size(query, 2)})});
  const std::string is_earlier =
      e.add("less_or_equal", {e.count(e.size(heads[1], 2)), e.unsqueeze(own, {1})});
  return e.add("where", {is_earlier, bias.empty() ? e.like(query, 0) : bias, e.like(query, -HUGE_VAL)});
}

Names expand_attention(Expansion& e) {
  require_off(e, {"do_rotary", "past_present_share_buffer", "rotary_embedding_dim"});
  const std::string all = e.plus(e.add("mat_mul", {e.input(0), e.input(1)}), e.optional(2));
  const Ints sizes = e.integers("qkv_hidden_sizes");
  const std::string width = sizes.empty() ? e.with("div", e.size(all, 2), 3) : e.list({sizes[0]});
  const std::string twice = e.with("mul", width, 2);
  Names heads{e.slice(all, 2, 0, width), e.slice(all, 2, width, twice), e.slice(all, 2, twice)};
  for (std::string& part : heads) part = into_heads(e, part, e.integer("num_heads"));
  for (int64_t i = 0; i < 2 && e.has(4); ++i)
    heads[i + 1] = e.concat({e.pick(e.input(4), 0, i), heads[i + 1]}, 2);
  return {attended(e, heads, added_to_scores(e, heads, e.optional(3), e.optional(5))),
          e.concat({e.unsqueeze(heads[1], {0}), e.unsqueeze(heads[2], {0})}, 0)};
}

Names expand_multi_head_attention(Expansion& e) {
  // A missing input lies in the one before, which is then [batch, tokens, heads, which, size].
  const auto unpacked = [&](size_t input, int64_t which) {
    const std::string part = e.pick(e.input(input), 3, which);
    return e.reshape(part, {0, 0, e.add("mul", {e.size(part, 2), e.size(part, 3)})});
  };
  Names heads = !e.has(1)   ? Names{unpacked(0, 0), unpacked(0, 1), unpacked(0, 2)}
                : !e.has(2) ? Names{e.input(0), unpacked(1, 0), unpacked(1, 1)}
                            : Names{e.input(0), e.input(1), e.input(2)};
  const std::string width = e.size(heads[0], 2);
  const std::vector<Extent> ends{0, width, e.with("mul", width, 2), INT64_MAX};
  for (size_t i = 0; i < heads.size(); ++i) {
    const std::string split =
        into_heads(e, e.plus(heads[i], e.has(3) ? e.slice(e.input(3), 0, ends[i], ends[i + 1]) : ""),
                   e.integer("num_heads"));
    heads[i] = i == 0 ? split : e.choose(e.has_rank(heads[i], 4), heads[i], split);
    if (i > 0 && e.has(5 + i)) heads[i] = e.concat({e.input(5 + i), heads[i]}, 2);
  }
  return {attended(e, heads, added_to_scores(e, heads, e.optional(4), e.optional(5))), heads[1], heads[2]};
}

// `places` is [batch or 1, tokens], and each table [places, pairs].
struct Rotation {
  Expansion& e;
  bool is_interleaved;
  std::string places;
  std::string cosines;
  std::string sines;

  std::string paired(const std::string& a, const std::string& b) const {
    if (!is_interleaved) return e.concat({a, b}, 3);
    return e.reshape(e.concat({e.unsqueeze(a, {4}), e.unsqueeze(b, {4})}, 4),
                     {0, 0, 0, e.with("mul", e.size(a, 3), 2)});
  }

  std::string factors(const std::string& table) const {
    const std::string rows = e.unsqueeze(e.add("gather", {table, places}), {1});
    return paired(rows, rows);
  }

  std::string of(const std::string& heads) const {
    const std::string pairs = e.size(cosines, 1);
    const std::string width = e.with("mul", pairs, 2);
    const std::string x = e.slice(heads, 3, 0, width);
    const auto half = [&](int64_t which) {
      return is_interleaved ? e.add("slice", {x, e.list({which}), width, e.list({3}), e.list({2})})
             : which == 0   ? e.slice(x, 3, 0, pairs)
                            : e.slice(x, 3, pairs);
    };
    const std::string turned =
        e.add("add", {e.add("mul", {x, factors(cosines)}),
                      e.add("mul", {paired(e.add("neg", {half(1)}), half(0)), factors(sines)})});
    return e.choose(e.add("equal", {width, e.size(heads, 3)}), turned,
                    e.concat({turned, e.slice(heads, 3, width)}, 3));
  }
};

Names expand_rotary_embedding(Expansion& e) {
  require_off(e, {"is_packed_batching"});
  if (e.number("scale", 1) != 1) unsupported("its attribute 'scale'");
  const std::string& x = e.input(0);
  const int64_t width = e.integer("rotary_embedding_dim", 0);
  const auto table = [&](size_t input) {
    return width > 0 ? e.slice(e.input(input), 1, 0, width / 2) : e.input(input);
  };
  const int64_t count = e.integer("num_heads", 0);
  const std::string is_split = e.has_rank(x, 4);
  const std::string heads =
      e.choose(is_split, x,
               into_heads(e, x,
                          count > 0 ? e.list({count})
                                    : e.add("div", {e.size(x, 2), e.with("mul", e.size(e.input(2), 1), 2)})));
  // One place is that of the first token.
  const std::string& given = e.input(1);
  const std::string counted = e.unsqueeze(e.add("add", {e.count(e.size(heads, 2)), given}), {0});
  const std::string turned = Rotation{e, e.integer("interleaved", 0) != 0,
                                      e.choose(e.has_rank(given, 2), given, counted), table(2), table(3)}
                                 .of(heads);
  return {e.choose(is_split, turned, out_of_heads(e, turned))};
}

// Each item has a length of its own, and its new keys follow its own past.
struct GroupedCache {
  Expansion& e;
  std::string tokens;
  std::string total = e.reshape(e.cast(e.input(6), DType::int64), {1});
  // These two are [batch, 1].
  std::string lengths = e.with("add", e.reshape(e.cast(e.input(5), DType::int64), {-1, 1}), 1);
  std::string past =
      e.add("where", {e.add("equal", {total, tokens}), e.scalar(0), e.add("sub", {lengths, tokens})});

  // [batch, tokens]
  std::string places() const { return e.add("add", {past, e.count(tokens)}); }

  // One item whose past has no room to spare, as when text is generated: the new keys simply follow.
  std::string appends() const {
    const std::string held = e.size(e.input(3), 2);
    return e.add("and", {e.with("equal", e.size(e.input(3), 0), 1),
                         e.add("equal", {total, e.add("add", {held, tokens})})});
  }

  // The places, by way of a gather whose index is out of range if the item's length says otherwise.
  std::string checked_places() const {
    if (!e.has(3)) return places();
    const std::string gap = e.add("abs", {e.add("sub", {past, e.size(e.input(3), 2)})});
    return e.choose(appends(), e.add("add", {places(), e.add("gather", {e.list({0}), gap})}), places());
  }

  std::string extended(size_t input, const std::string& fresh) const {
    if (!e.has(input)) return fresh;
    const std::string held = e.size(e.input(input), 2);
    const std::string all = e.concat({e.input(input), fresh}, 2);
    const std::string place = e.count(e.add("max", {held, total}));
    const std::string newer = e.add("sub", {place, past});
    const std::string is_used = e.add("less", {newer, tokens});
    const std::string from = e.add("where", {e.add("and", {is_used, e.with("greater_or_equal", newer, 0)}),
                                             e.add("add", {newer, held}), place});
    const std::string sources = e.expand(e.unsqueeze(from, {1, 3}), {1, e.size(all, 1), 1, e.size(all, 3)});
    const std::string moved = e.add(
        "gather_elements", {all, e.add("min", {sources, e.with("sub", e.size(all, 2), 1)})}, {{"axis", 2}});
    return e.choose(appends(), all, e.add("where", {e.unsqueeze(is_used, {1, 3}), moved, e.like(all, 0)}));
  }

  std::string bias(const std::string& key, const std::string& own_places) const {
    const std::string keys = e.count(e.size(key, 2));
    const std::string own = e.unsqueeze(own_places, {1, 3});
    std::string is_seen = e.add(
        "and", {e.add("less_or_equal", {keys, own}), e.add("less", {keys, e.unsqueeze(lengths, {1, 3})})});
    if (const int64_t window = e.integer("local_window_size", -1); window >= 0) {
      const std::string last = e.add("min", {own, e.with("sub", e.unsqueeze(lengths, {1, 3}), 1)});
      is_seen = e.add("and", {is_seen, e.add("greater", {keys, e.add("sub", {last, e.scalar(window)})})});
    }
    return e.add("where", {is_seen, e.has(10) ? e.input(10) : e.like(key, 0), e.like(key, -HUGE_VAL)});
  }
};

Names expand_group_query_attention(Expansion& e) {
  require_off(e, {"smooth_softmax", "qk_output"});
  const int64_t count = e.integer("num_heads");
  const int64_t groups = e.integer("kv_num_heads");
  if (groups < 1 || count < 1 || count > 1 << 20 || count % groups != 0)
    invalid("{} heads do not divide into {} groups", count, groups);
  Names heads;
  if (e.has(1)) {
    heads = {into_heads(e, e.input(0), count), into_heads(e, e.input(1), groups),
             into_heads(e, e.input(2), groups)};
  } else {
    const std::string all = into_heads(e, e.input(0), count + 2 * groups);
    heads = {e.slice(all, 1, 0, count), e.slice(all, 1, count, count + groups),
             e.slice(all, 1, count + groups)};
  }
  const GroupedCache cache{e, e.size(e.input(0), 1)};
  const std::string places = cache.checked_places();
  const Rotation rotation{e, e.integer("rotary_interleaved", 0) != 0, e.has(9) ? e.input(9) : places,
                          e.optional(7), e.optional(8)};
  for (size_t i = 0; i < 2 && e.integer("do_rotary", 0) != 0; ++i) heads[i] = rotation.of(heads[i]);
  Names results{"", cache.extended(3, heads[1]), cache.extended(4, heads[2])};
  for (const size_t i : {1, 2}) {
    const std::string& x = results[i];
    heads[i] = e.reshape(e.expand(e.unsqueeze(x, {2}), {1, 1, count / groups, 1, 1}),
                         {0, count, e.size(x, 2), e.size(x, 3)});
  }
  results[0] = attended(e, heads, cache.bias(results[1], places));
  return results;
}

}  // namespace

Expanders attention_expanders() {
  return {{"com.microsoft.Attention", expand_attention},
          {"com.microsoft.GroupQueryAttention", expand_group_query_attention},
          {"com.microsoft.MultiHeadAttention", expand_multi_head_attention},
          {"com.microsoft.RotaryEmbedding", expand_rotary_embedding}};
}

}  // namespace vkfuse::onnx
