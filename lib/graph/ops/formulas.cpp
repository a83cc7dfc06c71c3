// The primitive elementwise operators, one row each.

#include <numbers>

#include "graph/ops/families.hpp"
#include "graph/ops/support.hpp"

namespace vkfuse {
namespace {

using Reals = const FormulaOperands<double>&;
using Wholes = const FormulaOperands<int64_t>&;

enum class Gives { same, bools };

// A primitive op whose inputs have one element type.
Schema map_op(std::string_view name, size_t inputs, Accepts accepts, Formula formula, Traits traits = 0,
              std::vector<AttrSchema> attrs = {}, Gives gives = Gives::same) {
  const auto infer = [accepts, gives](const NodeView& view) -> Types {
    require_type(view, 0, accepts);
    require_same_type(view, 0);
    return {{gives == Gives::bools ? DType::boolean : view.dtype(0), broadcast_inputs(view)}};
  };
  return {.name = name,
          .traits = traits,
          .kind = OpKind::elementwise,
          .min_inputs = inputs,
          .max_inputs = inputs,
          .attrs = std::move(attrs),
          .infer = infer,
          .formula = formula};
}

double real(bool value) { return value ? 1 : 0; }
int64_t whole(bool value) { return value ? 1 : 0; }
int64_t negated(int64_t x) { return times(x, int64_t{-1}); }
double clamp(double x, double low, double high) { return smaller(larger(x, low), high); }
double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

constexpr double kMostSteps = 1 << 20;

// Between `a` and `b`, and never beyond kMostSteps. NaN gives the least, as it does in ONNX Runtime's
// quantizer.
double rounded_quotient(Reals v) {
  const double quotient = static_cast<float>(v.x / v.y);
  const double least = std::max(v.a, -kMostSteps);
  return std::nearbyint(std::min({quotient > least ? quotient : least, v.b, kMostSteps}));
}

// `a` is 1 for the approximation by tanh.
double gelu(Reals v) {
  if (v.a == 0) return v.x / 2 * std::erfc(-v.x / std::numbers::sqrt2);
  return v.x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (v.x + 0.044715 * v.x * v.x * v.x)));
}

int64_t quotient(Wholes v) {
  if (v.y == 0) return 0;
  return v.y == -1 ? negated(v.x) : v.x / v.y;
}

// The remainder has the sign of the divisor, unless `a`, which is fmod, is set.
template <typename Number>
Number modulo(const FormulaOperands<Number>& v, Number remainder) {
  return v.a == 0 && remainder != 0 && (remainder < 0) != (v.y < 0) ? remainder + v.y : remainder;
}

// `a` is 1 for the right. A count that is negative or too large leaves only the sign's fill.
int64_t shifted(Wholes v) {
  const bool all = v.y < 0 || v.y > 63;
  if (v.a != 0) return v.x >> (all ? 63 : v.y);
  return all ? 0 : static_cast<int64_t>(static_cast<uint64_t>(v.x) << v.y);
}

// A negative exponent gives the truncated reciprocal.
int64_t power(Wholes v) {
  if (v.y < 0 && v.x != 1 && v.x != -1) return 0;
  int64_t result = 1;
  for (int64_t base = v.x, exponent = v.y; exponent != 0; exponent /= 2, base = times(base, base)) {
    if (exponent % 2 != 0) result = times(result, base);
  }
  return result;
}

}  // namespace

// NOLINTNEXTLINE(readability-function-size): it is a table
std::vector<Schema> formula_ops() {
  using enum Accepts;
  using namespace trait;
  using AttrType::integer, AttrType::number, AttrType::string;
  return {
      map_op("abs", 1, numbers,
             {[](Reals v) { return std::abs(v.x); }, [](Wholes v) { return v.x < 0 ? negated(v.x) : v.x; }},
             kSelects),
      map_op("acos", 1, floats, {[](Reals v) { return std::acos(v.x); }}),
      map_op("acosh", 1, floats, {[](Reals v) { return std::acosh(v.x); }}),
      map_op("add", 2, numbers, {[](Reals v) { return v.x + v.y; }, [](Wholes v) { return plus(v.x, v.y); }},
             kArithmetic | kCheap),
      map_op("and", 2, bools, {nullptr, [](Wholes v) { return v.x & v.y; }}),
      map_op("asin", 1, floats, {[](Reals v) { return std::asin(v.x); }}),
      map_op("asinh", 1, floats, {[](Reals v) { return std::asinh(v.x); }}),
      map_op("atan", 1, floats, {[](Reals v) { return std::atan(v.x); }}),
      map_op("atanh", 1, floats, {[](Reals v) { return std::atanh(v.x); }}),
      map_op("bit_shift", 2, wholes, {nullptr, shifted}, 0, {{"direction", string, 0, {"LEFT", "RIGHT"}}}),
      map_op("bitwise_and", 2, wholes, {nullptr, [](Wholes v) { return v.x & v.y; }}),
      map_op("bitwise_not", 1, wholes, {nullptr, [](Wholes v) { return ~v.x; }}),
      map_op("bitwise_or", 2, wholes, {nullptr, [](Wholes v) { return v.x | v.y; }}),
      map_op("bitwise_xor", 2, wholes, {nullptr, [](Wholes v) { return v.x ^ v.y; }}),
      map_op("ceil", 1, floats, {[](Reals v) { return std::ceil(v.x); }}, kWhole | kTellsTiny),
      map_op("celu", 1, floats,
             {[](Reals v) { return v.x > 0 ? v.x : v.a * std::expm1(v.x / v.a); }, nullptr,
              "mix(x, alpha * expm1(x / alpha), negative_lanes(x))"},
             0, {{"alpha", number, 1}}),
      map_op("clamp", 1, numbers,
             {[](Reals v) { return clamp(v.x, v.a, v.b); },
              [](Wholes v) { return smaller(larger(v.x, v.a), v.b); }},
             kSelects | kCheap, {{"min", number, -kInfinity}, {"max", number, kInfinity}}),
      map_op("cos", 1, floats, {[](Reals v) { return std::cos(v.x); }, nullptr, "", {-1, 1}},
             kCompresses | kPeriodic),
      map_op("cosh", 1, floats, {[](Reals v) { return std::cosh(v.x); }}, kGrows),
      map_op("div", 2, numbers, {[](Reals v) { return v.x / v.y; }, quotient},
             kArithmetic | kTellsTiny | kSteepAtZero),
      map_op("elu", 1, floats,
             {[](Reals v) { return v.x > 0 ? v.x : v.a * std::expm1(v.x); }, nullptr,
              "mix(x, alpha * expm1(x), negative_lanes(x))"},
             0, {{"alpha", number, 1}}),
      map_op("equal", 2, any,
             {[](Reals v) { return real(v.x == v.y); }, [](Wholes v) { return whole(v.x == v.y); }}, 0, {},
             Gives::bools),
      map_op("erf", 1, floats, {[](Reals v) { return std::erf(v.x); }, nullptr, "", {-1, 1}}, kCompresses),
      map_op("exp", 1, floats, {[](Reals v) { return std::exp(v.x); }}, kGrows),
      map_op("expm1", 1, floats, {[](Reals v) { return std::expm1(v.x); }}, kGrows),
      map_op("floor", 1, floats, {[](Reals v) { return std::floor(v.x); }}, kWhole | kTellsTiny),
      map_op("gelu", 1, floats, {gelu}, kCostly, {{"approximate", string, 0, {"none", "tanh"}}}),
      map_op("greater", 2, numbers,
             {[](Reals v) { return real(v.x > v.y); }, [](Wholes v) { return whole(v.x > v.y); }}, 0, {},
             Gives::bools),
      map_op("greater_or_equal", 2, numbers,
             {[](Reals v) { return real(v.x >= v.y); }, [](Wholes v) { return whole(v.x >= v.y); }}, 0, {},
             Gives::bools),
      map_op("hardsigmoid", 1, floats,
             {[](Reals v) { return clamp(v.a * v.x + v.b, 0, 1); }, nullptr, "", {0, 1}}, kCompresses,
             {{"alpha", number, 0.2}, {"beta", number, 0.5}}),
      map_op("hardswish", 1, floats,
             {[](Reals v) { return v.x * (clamp(v.x + 3, 0, 6) / 6); }, nullptr,
              "x * clamp(x * (1.0 / 6.0) + 0.5, 0.0, 1.0)"}),
      map_op("is_inf", 1, floats,
             {[](Reals v) { return real(std::isinf(v.x) && (v.x < 0 ? v.a : v.b) != 0); }}, 0,
             {{"detect_negative", integer, 1}, {"detect_positive", integer, 1}}, Gives::bools),
      map_op("is_nan", 1, floats, {[](Reals v) { return real(std::isnan(v.x)); }}, 0, {}, Gives::bools),
      map_op("leaky_relu", 1, floats,
             {[](Reals v) { return v.x < 0 ? v.a * v.x : v.x; }, nullptr, "float_prelu(x, vec4(alpha))"}, 0,
             {{"alpha", number, 0.01}}),
      map_op("less", 2, numbers,
             {[](Reals v) { return real(v.x < v.y); }, [](Wholes v) { return whole(v.x < v.y); }}, 0, {},
             Gives::bools),
      map_op("less_or_equal", 2, numbers,
             {[](Reals v) { return real(v.x <= v.y); }, [](Wholes v) { return whole(v.x <= v.y); }}, 0, {},
             Gives::bools),
      map_op("log", 1, floats, {[](Reals v) { return std::log(v.x); }},
             kCompresses | kTellsTiny | kSteepAtZero),
      map_op("log1p", 1, floats, {[](Reals v) { return std::log1p(v.x); }}, kCompresses),
      map_op("log_add_exp", 2, floats, {[](Reals v) { return log_add_exp(v.x, v.y); }}),
      map_op("max", 2, numbers,
             {[](Reals v) { return larger(v.x, v.y); }, [](Wholes v) { return larger(v.x, v.y); }}, kSelects),
      map_op("min", 2, numbers,
             {[](Reals v) { return smaller(v.x, v.y); }, [](Wholes v) { return smaller(v.x, v.y); }},
             kSelects),
      map_op("mish", 1, floats,
             {[](Reals v) { return v.x * std::tanh(softplus(v.x)); }, nullptr,
              "x * float_tanh(float_softplus(x))"}),
      map_op("mod", 2, numbers,
             {[](Reals v) { return modulo(v, std::fmod(v.x, v.y)); },
              [](Wholes v) { return modulo<int64_t>(v, v.y == 0 || v.y == -1 ? 0 : v.x % v.y); }},
             kJumps | kTellsTiny, {{"fmod", integer, 0}}),
      map_op("mul", 2, numbers, {[](Reals v) { return v.x * v.y; }, [](Wholes v) { return times(v.x, v.y); }},
             kArithmetic | kCheap),
      map_op("neg", 1, numbers, {[](Reals v) { return -v.x; }, [](Wholes v) { return negated(v.x); }},
             kSelects | kCheap),
      map_op("not", 1, bools, {nullptr, [](Wholes v) { return 1 - v.x; }}),
      map_op("or", 2, bools, {nullptr, [](Wholes v) { return v.x | v.y; }}),
      map_op("pow", 2, numbers, {[](Reals v) { return std::pow(v.x, v.y); }, power}),
      map_op("prelu", 2, numbers,
             {[](Reals v) { return v.x < 0 ? v.x * v.y : v.x; },
              [](Wholes v) { return v.x < 0 ? times(v.x, v.y) : v.x; }, "mix(x, x * y, negative_lanes(x))"}),
      map_op("reciprocal", 1, floats, {[](Reals v) { return 1 / v.x; }, nullptr, "1.0 / x"},
             kCompresses | kTellsTiny | kSteepAtZero),
      map_op("round", 1, floats, {[](Reals v) { return std::nearbyint(v.x); }}, kWhole),
      map_op("round_div", 2, floats, {rounded_quotient}, kWhole,
             {{"min", number, -kMostSteps}, {"max", number, kMostSteps}}),
      map_op("selu", 1, floats,
             {[](Reals v) { return v.b * (v.x > 0 ? v.x : v.a * std::expm1(v.x)); }, nullptr,
              "gamma * float_elu(x, alpha)"},
             0, {{"alpha", number, 1.6732632423543772}, {"gamma", number, 1.0507009873554805}}),
      map_op("sigmoid", 1, floats,
             {[](Reals v) { return sigmoid(v.x); }, nullptr, "keeping_nan(logistic(x), x)", {0, 1}},
             kCompresses),
      map_op("sign", 1, numbers,
             {[](Reals v) { return std::isnan(v.x) ? v.x : real(v.x > 0) - real(v.x < 0); },
              [](Wholes v) { return whole(v.x > 0) - whole(v.x < 0); },
              "",
              {-1, 1}},
             kWhole | kTellsTiny),
      map_op("sin", 1, floats, {[](Reals v) { return std::sin(v.x); }, nullptr, "", {-1, 1}},
             kCompresses | kPeriodic),
      map_op("sinh", 1, floats, {[](Reals v) { return std::sinh(v.x); }}, kGrows),
      map_op("softplus", 1, floats,
             {[](Reals v) { return softplus(v.x); }, nullptr,
              "float_clamp_min(x, vec4(0.0)) + log1p(exp(-abs(x)))"}),
      map_op("softsign", 1, floats,
             {[](Reals v) { return v.x / (1 + std::abs(v.x)); }, nullptr, "float_div(x, 1.0 + abs(x))"}),
      map_op("sqrt", 1, floats, {[](Reals v) { return std::sqrt(v.x); }}, kCompresses | kSteepAtZero),
      map_op("sub", 2, numbers,
             {[](Reals v) { return v.x - v.y; }, [](Wholes v) { return plus(v.x, negated(v.y)); }},
             kArithmetic | kCheap),
      map_op("swish", 1, floats,
             {[](Reals v) { return v.x * sigmoid(v.a * v.x); }, nullptr, "x * logistic(alpha * x)"}, 0,
             {{"alpha", number, 1}}),
      map_op("tan", 1, floats, {[](Reals v) { return std::tan(v.x); }}, kPeriodic),
      map_op("tanh", 1, floats, {[](Reals v) { return std::tanh(v.x); }, nullptr, "", {-1, 1}}, kCompresses),
      map_op("xor", 2, bools, {nullptr, [](Wholes v) { return v.x ^ v.y; }}),
  };
}

}  // namespace vkfuse
