// The ops of float_ops.glsl again, with the gradual underflow that drivers lack: small operands are scaled into
// the normal range and back. They serve where a later op would magnify a subnormal number; see plan/underflow.

vec4 gradual_add(vec4 a, vec4 b) {
  bvec4 small = all_of(smaller_lanes(a, -64), smaller_lanes(b, -64));
  return mix(float_add(a, b), shrunk(float_add(magnified(a), magnified(b))), small);
}

vec4 gradual_sub(vec4 a, vec4 b) { return gradual_add(a, float_neg(b)); }

vec4 gradual_mul(vec4 a, vec4 b) {
  bvec4 a_is_less = lessThan(size_bits(a), size_bits(b));
  vec4 less = mix(b, a, a_is_less);
  vec4 lifted = float_mul(magnified(less), mix(a, b, a_is_less));
  vec4 product = float_mul(a, b);
  return mix(product, shrunk(lifted), any_of(smaller_lanes(less, -126), smaller_lanes(product, -126)));
}

vec4 gradual_div(vec4 a, vec4 b) {
  bvec4 lifts_both = smaller_lanes(b, -126);
  bvec4 lifts_a = any_of(smaller_lanes(a, -126), lessThan(size_bits(a) + (120u << 23), size_bits(b)));
  vec4 quotient = float_div(mix(a, magnified(a), any_of(lifts_a, lifts_both)), mix(b, magnified(b), lifts_both));
  return mix(quotient, shrunk(quotient), all_of(lifts_a, not(lifts_both)));
}

vec4 gradual_reciprocal(vec4 x) { return gradual_div(vec4(1.0), x); }

vec4 gradual_pow(vec4 a, vec4 b) {
  vec4 power = float_pow(a, b);
  return mix(power, any_power(a, b), smaller_lanes(power, -126));
}

vec4 gradual_exp(vec4 x) {
  return mix(float_exp(x), shrunk(exp(float_add(x, vec4(44.3614195558)))), lessThan(x, vec4(-80.0)));
}

vec4 gradual_sigmoid(vec4 x) { return mix(float_sigmoid(x), gradual_exp(x), lessThan(x, vec4(-80.0))); }

vec4 gradual_clamp_min(vec4 x, vec4 bound) { return mix(x, bound, bvec4(float_less(x, bound))); }

vec4 gradual_clamp_max(vec4 x, vec4 bound) { return mix(x, bound, bvec4(float_less(bound, x))); }

vec4 gradual_max(vec4 a, vec4 b) { return keeping_nan(gradual_clamp_min(a, b), b); }

vec4 gradual_min(vec4 a, vec4 b) { return keeping_nan(gradual_clamp_max(a, b), b); }

vec4 gradual_share(vec4 x, vec4 top, vec4 sum) { return gradual_div(gradual_exp(float_sub(x, top)), sum); }

vec4 gradual_inverse_deviation(vec4 variance, float epsilon) {
  return 1.0 / float_sqrt(gradual_add(variance, vec4(epsilon)));
}
