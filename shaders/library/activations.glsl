// Activation functions, named as in float_ops.glsl.

vec4 logistic(vec4 x) { return 1.0 / (1.0 + exp(-x)); }

vec4 float_hardsigmoid(vec4 x, float alpha, float beta) {
  return float_clamp_max(float_clamp_min(alpha * x + beta, vec4(0.0)), vec4(1.0));
}

// The built-in tanh overflows to NaN on some drivers.
vec4 float_tanh(vec4 x) {
  vec4 e = expm1(-2.0 * abs(x));
  return like_x_at_zero(with_sign_of(abs(e) / (2.0 + e), x), x);
}

// 1 - erf(x) for x >= 0, within 1.5e-7 (Abramowitz and Stegun, 7.1.26).
vec4 erfc_positive(vec4 x) {
  vec4 t = 1.0 / (1.0 + 0.3275911 * x);
  return t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429)))) *
         exp(-x * x);
}

vec4 float_erf(vec4 x) {
  vec4 q = x * x;
  vec4 series = 1.1283791671 * x * (1.0 + q * (-1.0 / 3.0 + q * (0.1 - q / 42.0)));
  return keeping_nan(mix(with_sign_of(1.0 - erfc_positive(abs(x)), x), series, lessThan(q, vec4(0.0625))), x);
}

vec4 float_gelu(vec4 x) {
  vec4 tail = 0.5 * erfc_positive(abs(x) * 0.70710678119);
  return x * mix(1.0 - tail, tail, negative_lanes(x));
}

// (1 + tanh(u)) / 2 is sigmoid(2u), which cannot overflow.
vec4 float_gelu_tanh(vec4 x) { return x * logistic(1.5957691216 * (x + 0.044715 * x * x * x)); }
