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

// The normal distribution's mass above x >= 0, within 1e-7, and within 0.2% of itself up to 5. The polynomial is a
// minimax fit of its logarithm, so it needs no division, and falls all the way to infinity.
vec4 normal_tail(vec4 x) {
  vec4 high = 0.00717172674 + x * (-0.000230274675 + x * (-0.000143729429 + x * (2.97282663e-5 - x * 1.97538312e-6)));
  return exp2(-1.0 + x * (-1.15110666 + x * (-0.459191067 + x * (-0.0525603757 + x * high))));
}

vec4 float_erf(vec4 x) {
  vec4 q = x * x;
  vec4 series = 1.1283791671 * x * (1.0 + q * (-1.0 / 3.0 + q * (0.1 - q / 42.0)));
  vec4 size = 1.0 - 2.0 * normal_tail(1.41421356237 * abs(x));
  return keeping_nan(mix(with_sign_of(size, x), series, lessThan(q, vec4(0.0625))), x);
}

vec4 float_gelu(vec4 x) {
  vec4 tail = normal_tail(abs(x));
  return x * mix(1.0 - tail, tail, negative_lanes(x));
}

// (1 + tanh(u)) / 2 is sigmoid(2u), which cannot overflow.
vec4 float_gelu_tanh(vec4 x) { return x * logistic(1.5957691216 * (x + 0.044715 * x * x * x)); }
