// RNN, GRU and LSTM: one product for all steps, and a recurrence, in each direction.

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"
#include "formats/onnx/expansion.hpp"
#include "graph/recurrence.hpp"

namespace vkfuse::onnx {
namespace {

enum LayerInput : size_t {
  kSteps,
  kInputWeights,
  kHiddenWeights,
  kBiases,
  kLengths,
  kFirstHidden,
  kFirstCell,
  kPeepholes
};

// The attributes of each direction. An activation takes the next alpha and beta only if it has them.
std::vector<Attrs> recurrence_attrs(Expansion& e, const std::string& cell, const std::string& usual) {
  const std::string direction = e.text("direction", "forward");
  if (!is_among(direction, {"forward", "reverse", "bidirectional"}))
    invalid("unknown direction '{}'", direction);
  std::vector<Attrs> all(direction == "bidirectional" ? 2 : 1, e.attrs({"clip", "input_forget"}));
  const Names names = split_at(e.text("activations", usual + "," + usual), ',');
  const size_t each = split_at(usual, ',').size();
  if (names.size() < each * all.size())
    invalid("it needs {} activations, but has {}", each * all.size(), names.size());
  std::array<std::vector<double>, 2> unused{e.numbers("activation_alpha"), e.numbers("activation_beta")};
  for (size_t way = 0; way < all.size(); ++way) {
    Names own;
    std::array<std::vector<double>, 2> parameters{std::vector<double>(each), std::vector<double>(each)};
    for (size_t i = 0; i < each; ++i) {
      const std::vector<double>& defaults = gate_function(own.emplace_back(names[way * each + i])).defaults;
      for (size_t which = 0; which < defaults.size(); ++which) {
        parameters[which][i] = unused[which].empty() ? defaults[which] : unused[which].front();
        if (!unused[which].empty()) unused[which].erase(unused[which].begin());
      }
    }
    all[way].merge(Attrs{{"cell", cell},
                         {"activations", join(own, ",")},
                         {"alpha", parameters[0]},
                         {"beta", parameters[1]},
                         {"reverse", int64_t{way == 1 || direction == "reverse"}}});
  }
  return all;
}

struct RecurrentLayer {
  Expansion& e;
  int64_t gates;
  bool is_batch_first = e.integer("layout", 0) != 0;
  std::string x = by_steps(e.input(kSteps));
  std::string input_weights = weights_at(kInputWeights);
  std::string hidden_weights = weights_at(kHiddenWeights);
  std::string hidden = e.size(hidden_weights, 2);
  std::string lengths =
      e.cast(e.has(kLengths) ? e.input(kLengths) : e.expand(e.size(x, 0), {e.size(x, 1)}), DType::int32);

  // Quantized ones are transposed, and a scale and a zero point for each follow the other inputs.
  std::string weights_at(size_t input) const {
    if (!e.node().op.ends_with("DynamicQuantizeLSTM")) return e.input(input);
    const auto spread = [&](size_t at) { return e.reshape(e.cast(e.input(at), DType::float32), {0, 1, -1}); };
    const size_t scale = kPeepholes + 2 * input - 1;
    const std::string steps = e.add("sub", {e.cast(e.input(input), DType::float32), spread(scale + 1)});
    return e.transpose(e.add("mul", {steps, spread(scale)}), {0, 2, 1});
  }

  std::string by_steps(const std::string& value) const {
    return is_batch_first ? e.transpose(value, {1, 0, 2}) : value;
  }

  std::string first_state(int64_t way) const {
    Names parts;
    for (size_t input = kFirstHidden; input <= (gates == 4 ? kFirstCell : kFirstHidden); ++input)
      parts.push_back(e.has(input) ? e.unsqueeze(e.pick(by_steps(e.input(input)), 0, way), {1})
                                   : e.expand(e.like(x, 0), {e.size(x, 1), 1, hidden}));
    return e.concat(parts, 1);
  }

  // [steps, batch, parts, hidden]
  std::string states(int64_t way, const Attrs& attrs) const {
    std::string sums = e.add("mat_mul", {x, e.transpose(e.pick(input_weights, 0, way), {1, 0})});
    std::string extras;
    if (e.has(kBiases)) {
      const std::string both = e.reshape(e.pick(e.input(kBiases), 0, way), {2, gates, hidden});
      std::string recurrent = e.pick(both, 0, 1);
      if (attrs.at("cell") == Attr("gru_linear")) {
        extras = recurrent;
        recurrent = e.add("pad", {e.slice(extras, 0, 0, 2), e.list({0, 0, 1, 0})});
      }
      sums = e.add("add", {sums, e.reshape(e.add("add", {e.pick(both, 0, 0), recurrent}), {-1})});
    }
    if (gates == 4 && e.has(kPeepholes))
      extras =
          e.add("pad", {e.reshape(e.pick(e.input(kPeepholes), 0, way), {3, hidden}), e.list({0, 0, 1, 0})});
    const std::string weights =
        e.transpose(e.reshape(e.pick(hidden_weights, 0, way), {gates, hidden, hidden}), {2, 0, 1});
    return e.add("recurrence",
                 {e.reshape(sums, {0, 0, gates, hidden}), weights, lengths, first_state(way), extras}, attrs);
  }

  // Zero from an item's length on.
  std::string while_live(const std::string& value, const std::string& step) const {
    if (!e.has(kLengths)) return value;
    return e.add("where", {e.add("less", {e.cast(step, DType::int32), e.unsqueeze(lengths, {1})}), value,
                           e.like(value, 0)});
  }
};

Names expand_layer(Expansion& e, int64_t gates, const std::string& cell, const std::string& usual) {
  e.integer("hidden_size", 0);
  e.integer("output_sequence", 0);
  const RecurrentLayer layer{e, gates};
  Names every;
  Names last;
  for (const Attrs& attrs : recurrence_attrs(e, cell, usual)) {
    const std::string states = layer.states(std::ssize(every), attrs);
    every.push_back(e.transpose(e.slice(states, 2, 0, 1), {0, 2, 1, 3}));
    last.push_back(attrs.at("reverse") == Attr(int64_t{1}) ? e.slice(states, 0, 0, 1)
                                                           : e.slice(states, 0, -1));
  }
  const std::string y =
      layer.while_live(e.concat(every, 1), e.unsqueeze(e.count(e.size(layer.x, 0)), {1, 2, 3}));
  Names results{layer.is_batch_first ? e.transpose(y, {2, 0, 1, 3}) : y};
  for (int64_t part = 0; part < (gates == 4 ? 2 : 1); ++part)
    results.push_back(layer.by_steps(layer.while_live(e.pick(e.concat(last, 0), 2, part), e.scalar(0))));
  return results;
}

}  // namespace

Expanders recurrent_expanders() {
  const auto lstm = [](Expansion& e) { return expand_layer(e, 4, "lstm", "Sigmoid,Tanh,Tanh"); };
  return {{"RNN", [](Expansion& e) { return expand_layer(e, 1, "rnn", "Tanh"); }},
          {"GRU",
           [](Expansion& e) {
             return expand_layer(e, 3, e.integer("linear_before_reset", 0) != 0 ? "gru_linear" : "gru",
                                 "Sigmoid,Tanh");
           }},
          {"LSTM", lstm},
          {"com.microsoft.DynamicQuantizeLSTM", lstm}};
}

}  // namespace vkfuse::onnx
