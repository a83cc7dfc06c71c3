#include "graph/recurrence.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"
#include "graph/ops/families.hpp"
#include "graph/ops/support.hpp"

namespace vkfuse {
namespace {

const std::vector<std::string_view>& cell_names() {
  static const std::vector<std::string_view> names{"rnn", "gru", "gru_linear", "lstm"};
  return names;
}

double listed_number(const Node& node, const char* key, size_t index) {
  if (!node.has_attr(key)) return 0;
  const auto* reals = std::get_if<std::vector<double>>(&node.attrs.at(key));
  const std::vector<double> all = reals ? *reals : Tensor::list(node.ints_attr(key)).to_doubles();
  return index < all.size() ? all[index] : 0;
}

Types infer_recurrence(const NodeView& view) {
  const Recurrence r(view);
  require_type(view, kGateInputs, Accepts::floats);
  require_shape(view, kGateInputs, {r.steps, r.batch, r.gates, r.hidden});
  require_shape(view, kGateWeights, {r.hidden, r.gates, r.hidden});
  require_shape(view, kStepCounts, {r.batch});
  require_shape(view, kFirstState, {r.batch, r.parts, r.hidden});
  if (view.dtype(kStepCounts) != DType::int32)
    invalid("{}, but must hold int32", state_input(view, kStepCounts));
  if (view.node().has_input(kGateExtras)) require_shape(view, kGateExtras, {r.gates, r.hidden});
  require_same_type(view, kGateInputs, kGateWeights);
  require_same_type(view, kFirstState);
  require_type(view, kFirstState, Accepts::floats);
  return {{view.dtype(kGateInputs), {r.steps, r.batch, r.parts, r.hidden}}};
}

}  // namespace

const GateFunction& gate_function(std::string_view name) {
  static const std::vector<GateFunction> functions{
      {"affine", {1, 0}, [](double x, double a, double b) { return a * x + b; }, "a * x + b"},
      {"elu",
       {1},
       [](double x, double a, double) { return x > 0 ? x : a * std::expm1(x); },
       "float_elu(x, a)"},
      {"hardsigmoid",
       {0.2, 0.5},
       [](double x, double a, double b) { return smaller(larger(a * x + b, 0.0), 1.0); },
       "float_hardsigmoid(x, a, b)"},
      {"leakyrelu",
       {0.01},
       [](double x, double a, double) { return x < 0 ? a * x : x; },
       "float_leaky_relu(x, a)"},
      {"relu", {}, [](double x, double, double) { return larger(x, 0.0); }, "float_max(x, vec4(0.0))"},
      {"scaledtanh",
       {1, 1},
       [](double x, double a, double b) { return a * std::tanh(b * x); },
       "a * float_tanh(b * x)"},
      {"sigmoid", {}, [](double x, double, double) { return 1 / (1 + std::exp(-x)); }, "float_sigmoid(x)"},
      {"softplus", {}, [](double x, double, double) { return log_add_exp(x, 0); }, "float_softplus(x)"},
      {"softsign", {}, [](double x, double, double) { return x / (1 + std::abs(x)); }, "float_softsign(x)"},
      {"tanh", {}, [](double x, double, double) { return std::tanh(x); }, "float_tanh(x)"},
      {"thresholdedrelu",
       {1},
       [](double x, double a, double) { return x > a ? x : 0; },
       "mix(vec4(0.0), x, greaterThan(x, vec4(a)))"}};
  const auto found = std::ranges::find(functions, to_lower(name), &GateFunction::name);
  if (found == functions.end()) invalid("unknown activation '{}'", name);
  return *found;
}

Recurrence::Recurrence(const NodeView& view)
    : cell(static_cast<CellKind>(std::ranges::find(cell_names(), choice_of(view.node(), "cell")) -
                                 cell_names().begin())),
      reverse(view.node().int_attr("reverse", 0) != 0),
      couples(view.node().int_attr("input_forget", 0) != 0),
      clip(view.node().float_attr("clip", kInfinity)) {
  const Node& node = view.node();
  require_rank(view, kGateInputs, 4, 4);
  steps = view.shape(kGateInputs)[0];
  batch = view.shape(kGateInputs)[1];
  hidden = view.shape(kGateInputs)[3];
  gates = cell == CellKind::rnn ? 1 : cell == CellKind::lstm ? 4 : 3;
  parts = cell == CellKind::lstm ? 2 : 1;
  for (const std::string& name : split_at(node.string_attr("activations", ""), ',')) {
    const size_t at = activations.size();
    activations.push_back(
        {&gate_function(name), listed_number(node, "alpha", at), listed_number(node, "beta", at)});
  }
  if (const int64_t wanted = std::max<int64_t>(gates - 1, 1); std::ssize(activations) != wanted)
    invalid("it needs {} activations, but has {}", wanted, activations.size());
}

std::vector<Schema> recurrence_ops() {
  using enum AttrType;
  return {{.name = "recurrence",
           .traits = trait::kGrows,
           .min_inputs = 4,
           .max_inputs = 5,
           .attrs = {{"cell", string, 0, cell_names()},
                     {"reverse"},
                     {"activations", string},
                     {"alpha", numbers},
                     {"beta", numbers},
                     {"clip", number},
                     {"input_forget"}},
           .infer = infer_recurrence}};
}

}  // namespace vkfuse
