#include <algorithm>
#include <array>
#include <cstring>
#include <numbers>

#include "base/error.hpp"
#include "reference/elements.hpp"
#include "reference/kernels.hpp"

namespace vkfuse::reference {
namespace {

// The inputs x and y, and the attributes a and b in the schema's order.
template <typename Number>
struct Operands {
  Number x;
  Number y;
  Number a;
  Number b;
};
using Reals = const Operands<double>&;
using Wholes = const Operands<int64_t>&;

struct Formula {
  std::string_view op;
  double (*of_floats)(Reals);
  int64_t (*of_integers)(Wholes);  // and of bools
};

double real(bool value) { return value ? 1 : 0; }
int64_t whole(bool value) { return value ? 1 : 0; }
int64_t negated(int64_t x) { return times(x, int64_t{-1}); }
double clamp(double x, double low, double high) { return smaller(larger(x, low), high); }
double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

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
Number modulo(const Operands<Number>& v, Number remainder) {
  return v.a == 0 && remainder != 0 && (remainder < 0) != (v.y < 0) ? remainder + v.y : remainder;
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

// The schema says which types an op takes.
constexpr Formula kFormulas[] = {
    {"abs", [](Reals v) { return std::abs(v.x); }, [](Wholes v) { return v.x < 0 ? negated(v.x) : v.x; }},
    {"acos", [](Reals v) { return std::acos(v.x); }},
    {"acosh", [](Reals v) { return std::acosh(v.x); }},
    {"add", [](Reals v) { return v.x + v.y; }, [](Wholes v) { return plus(v.x, v.y); }},
    {"and", nullptr, [](Wholes v) { return v.x & v.y; }},
    {"asin", [](Reals v) { return std::asin(v.x); }},
    {"asinh", [](Reals v) { return std::asinh(v.x); }},
    {"atan", [](Reals v) { return std::atan(v.x); }},
    {"atanh", [](Reals v) { return std::atanh(v.x); }},
    {"ceil", [](Reals v) { return std::ceil(v.x); }},
    {"celu", [](Reals v) { return v.x > 0 ? v.x : v.a * std::expm1(v.x / v.a); }},
    {"clamp", [](Reals v) { return clamp(v.x, v.a, v.b); },
     [](Wholes v) { return smaller(larger(v.x, v.a), v.b); }},
    {"cos", [](Reals v) { return std::cos(v.x); }},
    {"cosh", [](Reals v) { return std::cosh(v.x); }},
    {"div", [](Reals v) { return v.x / v.y; }, quotient},
    {"elu", [](Reals v) { return v.x > 0 ? v.x : v.a * std::expm1(v.x); }},
    {"equal", [](Reals v) { return real(v.x == v.y); }, [](Wholes v) { return whole(v.x == v.y); }},
    {"erf", [](Reals v) { return std::erf(v.x); }},
    {"exp", [](Reals v) { return std::exp(v.x); }},
    {"expm1", [](Reals v) { return std::expm1(v.x); }},
    {"floor", [](Reals v) { return std::floor(v.x); }},
    {"gelu", gelu},
    {"greater", [](Reals v) { return real(v.x > v.y); }, [](Wholes v) { return whole(v.x > v.y); }},
    {"greater_or_equal", [](Reals v) { return real(v.x >= v.y); },
     [](Wholes v) { return whole(v.x >= v.y); }},
    {"hardsigmoid", [](Reals v) { return clamp(v.a * v.x + v.b, 0, 1); }},
    {"hardswish", [](Reals v) { return v.x * (clamp(v.x + 3, 0, 6) / 6); }},
    {"is_inf", [](Reals v) { return real(std::isinf(v.x) && (v.x < 0 ? v.a : v.b) != 0); }},
    {"is_nan", [](Reals v) { return real(std::isnan(v.x)); }},
    {"leaky_relu", [](Reals v) { return v.x < 0 ? v.a * v.x : v.x; }},
    {"less", [](Reals v) { return real(v.x < v.y); }, [](Wholes v) { return whole(v.x < v.y); }},
    {"less_or_equal", [](Reals v) { return real(v.x <= v.y); }, [](Wholes v) { return whole(v.x <= v.y); }},
    {"log", [](Reals v) { return std::log(v.x); }},
    {"log1p", [](Reals v) { return std::log1p(v.x); }},
    {"max", [](Reals v) { return larger(v.x, v.y); }, [](Wholes v) { return larger(v.x, v.y); }},
    {"min", [](Reals v) { return smaller(v.x, v.y); }, [](Wholes v) { return smaller(v.x, v.y); }},
    {"mish", [](Reals v) { return v.x * std::tanh(softplus(v.x)); }},
    {"mod", [](Reals v) { return modulo(v, std::fmod(v.x, v.y)); },
     [](Wholes v) { return modulo<int64_t>(v, v.y == 0 || v.y == -1 ? 0 : v.x % v.y); }},
    {"mul", [](Reals v) { return v.x * v.y; }, [](Wholes v) { return times(v.x, v.y); }},
    {"neg", [](Reals v) { return -v.x; }, [](Wholes v) { return negated(v.x); }},
    {"not", nullptr, [](Wholes v) { return 1 - v.x; }},
    {"or", nullptr, [](Wholes v) { return v.x | v.y; }},
    {"pow", [](Reals v) { return std::pow(v.x, v.y); }, power},
    {"prelu", [](Reals v) { return v.x < 0 ? v.x * v.y : v.x; },
     [](Wholes v) { return v.x < 0 ? times(v.x, v.y) : v.x; }},
    {"reciprocal", [](Reals v) { return 1 / v.x; }},
    {"round", [](Reals v) { return std::nearbyint(v.x); }},
    {"selu", [](Reals v) { return v.b * (v.x > 0 ? v.x : v.a * std::expm1(v.x)); }},
    {"sigmoid", [](Reals v) { return sigmoid(v.x); }},
    {"sign", [](Reals v) { return std::isnan(v.x) ? v.x : real(v.x > 0) - real(v.x < 0); },
     [](Wholes v) { return whole(v.x > 0) - whole(v.x < 0); }},
    {"sin", [](Reals v) { return std::sin(v.x); }},
    {"sinh", [](Reals v) { return std::sinh(v.x); }},
    {"softplus", [](Reals v) { return softplus(v.x); }},
    {"softsign", [](Reals v) { return v.x / (1 + std::abs(v.x)); }},
    {"sqrt", [](Reals v) { return std::sqrt(v.x); }},
    {"sub", [](Reals v) { return v.x - v.y; }, [](Wholes v) { return plus(v.x, negated(v.y)); }},
    {"swish", [](Reals v) { return v.x * sigmoid(v.a * v.x); }},
    {"tan", [](Reals v) { return std::tan(v.x); }},
    {"tanh", [](Reals v) { return std::tanh(v.x); }},
    {"xor", nullptr, [](Wholes v) { return v.x ^ v.y; }},
};

const Formula& formula_of(std::string_view op) {
  for (const Formula& formula : kFormulas) {
    if (formula.op == op) return formula;
  }
  unsupported("the reference interpreter has no formula for it");
}

// A string counts as its place among the choices.
Tensor attribute_values(const Node& node) {
  Tensor values({DType::float64, {2}});
  int64_t next = 0;
  for (const AttrSchema& attr : schema_of(node.op).attrs) {
    if (attr.type == AttrType::string) {
      const auto chosen = std::find(attr.choices.begin(), attr.choices.end(), choice_of(node, attr.name));
      values.set_int(next++, chosen - attr.choices.begin());
    } else {
      values.set_double(next++, node.float_attr(attr.name, attr.fallback));
    }
  }
  return values;
}

template <typename Number>
Tensor apply(Number (*formula)(const Operands<Number>&), const NodeView& view, const TensorType& type) {
  std::array<Number, 2> attrs{};
  load(attribute_values(view.node()), 0, attrs);
  const Tensor x = broadcast_to(view.value(0), type.shape);
  const Tensor y = view.node().has_input(1) ? broadcast_to(view.value(1), type.shape) : x;
  Tensor result(type);
  constexpr int64_t kCost = 4;
  for_ranges(result.count(), kCost, [&](int64_t begin, int64_t end) {
    std::vector<Number> xs(end - begin);
    std::vector<Number> ys(end - begin);
    load(x, begin, xs);
    load(y, begin, ys);
    for (size_t i = 0; i < xs.size(); ++i) xs[i] = formula({xs[i], ys[i], attrs[0], attrs[1]});
    store(result, begin, xs);
  });
  return result;
}

}  // namespace

Results elementwise(const NodeView& view, const TensorType& result) {
  const Formula& formula = formula_of(view.node().op);
  return {is_float(view.dtype(0)) ? apply(formula.of_floats, view, result)
                                  : apply(formula.of_integers, view, result)};
}

Results copy(const NodeView& view, const TensorType& result) {
  return {broadcast_to(view.value(0).cast(result.dtype), result.shape)};
}

Results where(const NodeView& view, const TensorType& result) {
  const Tensor condition = broadcast_to(view.value(0), result.shape);
  const Tensor chosen = broadcast_to(view.value(1), result.shape);
  const Tensor other = broadcast_to(view.value(2), result.shape);
  const size_t size = size_of(result.dtype);
  Tensor output(result);
  size_t at = 0;
  for (const uint8_t holds : condition.values<uint8_t>()) {
    std::memcpy(&output.writable_bytes()[at], &(holds != 0 ? chosen : other).bytes()[at], size);
    at += size;
  }
  return {output};
}

}  // namespace vkfuse::reference
