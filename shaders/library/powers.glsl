// Exponentials, logarithms and powers, named as in float_ops.glsl.

vec4 float_exp(vec4 x) { return keeping_nan(exp(x), x); }

// exp(x) - 1, which near 0 the built-in would lose to cancellation.
vec4 expm1(vec4 x) {
  vec4 series = x * (1.0 + x * (0.5 + x * (1.0 / 6.0 + x * (1.0 / 24.0 + x * (1.0 / 120.0 + x / 720.0)))));
  return mix(exp(x) - 1.0, series, lessThan(abs(x), vec4(0.25)));
}

vec4 float_expm1(vec4 x) { return like_x_at_zero(expm1(x), x); }

// From 1/2 to 2 the built-in logarithms promise only an absolute error.
bvec4 near_one(vec4 x) { return all_of(greaterThan(x, vec4(0.5)), lessThan(x, vec4(2.0))); }

// log(1 + x), where 1 + x is near one.
vec4 log_series(vec4 x) {
  vec4 twice = x / (1.0 + 0.5 * x);
  vec4 q = 0.25 * twice * twice;
  vec4 tail = 1.0 / 7.0 + q * (1.0 / 9.0 + q * (1.0 / 11.0 + q / 13.0));
  return twice * (1.0 + q * (1.0 / 3.0 + q * (0.2 + q * tail)));
}

// For x above -1.
vec4 log1p(vec4 x) { return mix(log(1.0 + x), log_series(x), near_one(1.0 + x)); }

// For x that is not negative. The built-in is undefined at 0.
vec4 log2_of(vec4 x) {
  bvec4 small = smaller_lanes(x, -126);
  vec4 y = log2(mix(x, magnified(x), small)) - mix(vec4(0.0), vec4(64.0), small);
  y = mix(y, 1.44269504089 * log_series(float_sub(x, vec4(1.0))), near_one(x));
  return mix(mix(x, y, finite_lanes(x)), vec4(uintBitsToFloat(0xff800000u)), equal(rank_of(x), ivec4(0)));
}

vec4 float_log(vec4 x) { return nan_unless(0.69314718056 * log2_of(x), bvec4(float_less_or_equal(vec4(0.0), x))); }

vec4 float_log1p(vec4 x) {
  return like_x_at_zero(mix(float_log(float_add(vec4(1.0), x)), log_series(x), near_one(1.0 + x)), x);
}

// C's pow. The built-in is undefined for a negative base, and magnifies the error of log2 for one near 1.
vec4 any_power(vec4 base, vec4 exponent) {
  exponent = unflushed(exponent);
  vec4 twos = float_mul(exponent, log2_of(float_abs(base)));
  bvec4 small = lessThan(twos, vec4(-120.0));
  vec4 power = exp2(mix(twos, twos + 64.0, small));
  power = mix(mix(power, shrunk(power), small), vec4(1.0), equal(base, vec4(-1.0)));
  bvec4 whole = equal(float_floor(exponent), exponent);
  power = mix(power, with_sign_of(power, base), all_of(whole, equal(fract(exponent * 0.5), vec4(0.5))));
  bvec4 real = any_of(whole, greaterThanEqual(rank_of(base), ivec4(0)));
  power = nan_unless(power, all_of(ordered_lanes(base, exponent), any_of(real, not(finite_lanes(base)))));
  return mix(power, vec4(1.0), bvec4(float_equal(exponent, vec4(0.0)) | float_equal(base, vec4(1.0))));
}

// Roots and small whole powers are common, and are exact where they can be. With a constant exponent, a driver
// keeps only the form that is chosen.
vec4 float_pow(vec4 base, vec4 exponent) {
  ivec4 whole = float_to_int(exponent);
  bvec4 small = all_of(equal(vec4(whole), exponent), lessThan(uvec4(whole - 1), uvec4(31u)));
  vec4 product = vec4(1.0);
  vec4 square = base;
  [[unroll]] for (int bit = 0; bit < 5; ++bit, square = float_mul(square, square)) {
    product = mix(product, float_mul(product, square), bvec4(whole >> bit & 1));
  }
  vec4 root = float_abs(mix(base, float_sqrt(base), finite_lanes(base)));
  return mix(mix(any_power(base, exponent), root, equal(exponent, vec4(0.5))), product, small);
}
