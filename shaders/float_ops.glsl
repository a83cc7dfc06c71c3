// The elementwise ops on floats. The op `name` is `float_name`, and its attributes follow its operands. A bool
// is an int that is 0 or 1. Each paragraph is one definition, and a shader gets only those that it uses.

// By its bits, since a driver may fold isnan to false.
bvec4 nan_lanes(vec4 x) { return greaterThan(floatBitsToUint(x) & 0x7fffffffu, uvec4(0x7f800000u)); }

bvec4 negative_lanes(vec4 x) { return lessThan(x, vec4(0.0)); }

vec4 nan_unless(vec4 x, bvec4 defined) { return mix(vec4(uintBitsToFloat(0x7fc00000u)), x, defined); }

vec4 with_sign_of(vec4 magnitude, vec4 x) {
  return uintBitsToFloat(floatBitsToUint(magnitude) ^ (floatBitsToUint(x) & 0x80000000u));
}

// exp(x) - 1, which near 0 the built-in would lose to cancellation.
vec4 expm1(vec4 x) {
  vec4 series = x * (1.0 + x * (0.5 + x * (1.0 / 6.0 + x * (1.0 / 24.0 + x * (1.0 / 120.0 + x / 720.0)))));
  return mix(exp(x) - 1.0, series, lessThan(abs(x), vec4(0.25)));
}

// log(1 + x). Near 1 the built-in log promises only an absolute error.
vec4 log1p(vec4 x) {
  vec4 s = x / (2.0 + x);
  vec4 q = s * s;
  vec4 series = 2.0 * s * (1.0 + q * (1.0 / 3.0 + q * (0.2 + q / 7.0)));
  return mix(log(1.0 + x), series, lessThan(abs(x), vec4(0.25)));
}

vec4 float_add(vec4 a, vec4 b) { return a + b; }

vec4 float_sub(vec4 a, vec4 b) { return a - b; }

vec4 float_mul(vec4 a, vec4 b) { return a * b; }

uvec4 mantissa_of(vec4 x) { return (floatBitsToUint(x) & 0x7fffffu) | 0x800000u; }

// Whether x * y is `product` with no rounding, which drops 23 bits of their mantissas' product, or 24 after a carry.
bvec4 is_exact_product(vec4 product, vec4 x, vec4 y) {
  uvec4 dropped = (mantissa_of(x) * mantissa_of(y)) << (9u - uvec4(lessThan(mantissa_of(product), mantissa_of(x))));
  return mix(bvec4(false), equal(x * y, product), equal(dropped, uvec4(0u)));
}

// A GPU's quotients and roots may be off in the last place, so that floor(41 / 41) is 0. These two are exact
// where the result is whole, or for a quotient a half, which is where rounding it would show.
vec4 float_div(vec4 a, vec4 b) {
  vec4 quotient = a / b;
  vec4 nearest = 0.5 * roundEven(2.0 * quotient);
  return mix(quotient, nearest, is_exact_product(a, nearest, b));
}

vec4 float_sqrt(vec4 x) {
  vec4 root = sqrt(x);
  vec4 nearest = roundEven(root);
  return nan_unless(mix(root, nearest, equal(nearest * nearest, x)), not(negative_lanes(x)));
}

// These four pass a NaN on, which the built-in min and max need not.
vec4 float_clamp_min(vec4 x, vec4 bound) { return mix(x, bound, lessThan(x, bound)); }

vec4 float_clamp_max(vec4 x, vec4 bound) { return mix(x, bound, greaterThan(x, bound)); }

vec4 float_max(vec4 a, vec4 b) { return mix(float_clamp_min(a, b), b, nan_lanes(b)); }

vec4 float_min(vec4 a, vec4 b) { return mix(float_clamp_max(a, b), b, nan_lanes(b)); }

vec4 float_abs(vec4 x) { return abs(x); }

vec4 float_neg(vec4 x) { return -x; }

vec4 float_ceil(vec4 x) { return ceil(x); }

vec4 float_floor(vec4 x) { return floor(x); }

vec4 float_round(vec4 x) { return roundEven(x); }

vec4 float_sign(vec4 x) { return mix(sign(x), x, nan_lanes(x)); }

vec4 float_reciprocal(vec4 x) { return 1.0 / x; }

vec4 float_exp(vec4 x) { return exp(x); }

vec4 float_log(vec4 x) {
  vec4 y = mix(log(x), log1p(x - 1.0), lessThan(abs(x - 1.0), vec4(0.25)));
  return nan_unless(mix(y, vec4(uintBitsToFloat(0xff800000u)), equal(x, vec4(0.0))), not(negative_lanes(x)));
}

vec4 float_expm1(vec4 x) { return expm1(x); }

vec4 float_log1p(vec4 x) { return mix(float_log(1.0 + x), log1p(x), lessThan(abs(x), vec4(0.25))); }

// The built-in pow is undefined for a negative base, and inexact for the small exponents that are common.
float pow_one(float base, float exponent) {
  if (exponent == 0.0 || base == 1.0) return 1.0;
  if (any(nan_lanes(vec4(base, exponent, 0.0, 0.0)))) return uintBitsToFloat(0x7fc00000u);
  if (exponent == 0.5 && base > 0.0) return float_sqrt(vec4(base)).x;
  bool whole = floor(exponent) == exponent;
  if (whole && exponent > 0.0 && exponent < 32.0) {
    float product = 1.0;
    [[unroll]] for (int bit = 0; bit < 5; ++bit, base *= base) product *= (int(exponent) >> bit & 1) != 0 ? base : 1.0;
    return product;
  }
  if (base < 0.0 && !whole && !isinf(base)) return uintBitsToFloat(0x7fc00000u);
  float of_zero = exponent > 0.0 ? 0.0 : uintBitsToFloat(0x7f800000u);
  float magnitude = base == 0.0 ? of_zero : abs(base) == 1.0 ? 1.0 : pow(abs(base), exponent);
  bool odd = whole && fract(exponent * 0.5) == 0.5;
  return odd && floatBitsToInt(base) < 0 ? -magnitude : magnitude;
}

vec4 float_pow(vec4 a, vec4 b) {
  return vec4(pow_one(a.x, b.x), pow_one(a.y, b.y), pow_one(a.z, b.z), pow_one(a.w, b.w));
}

// C's fmod, exactly, by long division: a - b * trunc(a / b) is a whole b off when the quotient rounds up.
float fmod_one(float a, float b) {
  if (b == 0.0 || isinf(a) || any(nan_lanes(vec4(a, b, 0.0, 0.0)))) return uintBitsToFloat(0x7fc00000u);
  float rest = abs(a);
  int shift = (floatBitsToInt(rest) >> 23) - (floatBitsToInt(abs(b)) >> 23);
  for (; shift >= 0; --shift) {
    float multiple = intBitsToFloat(floatBitsToInt(abs(b)) + (shift << 23));
    if (rest >= multiple) rest -= multiple;
  }
  return floatBitsToInt(a) < 0 ? -rest : rest;
}

vec4 float_mod(vec4 a, vec4 b, float fmod) {
  vec4 rest = vec4(fmod_one(a.x, b.x), fmod_one(a.y, b.y), fmod_one(a.z, b.z), fmod_one(a.w, b.w));
  return fmod != 0.0 ? rest : mix(rest, rest + b, negative_lanes(sign(rest) * sign(b)));
}

ivec4 float_equal(vec4 a, vec4 b) { return ivec4(equal(a, b)); }

ivec4 float_less(vec4 a, vec4 b) { return ivec4(lessThan(a, b)); }

ivec4 float_less_or_equal(vec4 a, vec4 b) { return ivec4(lessThanEqual(a, b)); }

ivec4 float_greater(vec4 a, vec4 b) { return ivec4(greaterThan(a, b)); }

ivec4 float_greater_or_equal(vec4 a, vec4 b) { return ivec4(greaterThanEqual(a, b)); }

ivec4 float_is_nan(vec4 x) { return ivec4(nan_lanes(x)); }

ivec4 float_is_inf(vec4 x, float detect_negative, float detect_positive) {
  return ivec4(equal(floatBitsToUint(x), uvec4(0xff800000u))) * int(detect_negative != 0.0) +
         ivec4(equal(floatBitsToUint(x), uvec4(0x7f800000u))) * int(detect_positive != 0.0);
}

vec4 float_where(ivec4 condition, vec4 a, vec4 b) { return mix(b, a, bvec4(condition)); }

vec4 float_sigmoid(vec4 x) { return 1.0 / (1.0 + exp(-x)); }

vec4 float_swish(vec4 x, float alpha) { return x * float_sigmoid(alpha * x); }

vec4 float_hardsigmoid(vec4 x, float alpha, float beta) {
  return float_clamp_max(float_clamp_min(alpha * x + beta, vec4(0.0)), vec4(1.0));
}

vec4 float_hardswish(vec4 x) { return x * clamp(x * (1.0 / 6.0) + 0.5, 0.0, 1.0); }

vec4 float_prelu(vec4 x, vec4 slope) { return mix(x, x * slope, negative_lanes(x)); }

vec4 float_leaky_relu(vec4 x, float alpha) { return float_prelu(x, vec4(alpha)); }

vec4 float_elu(vec4 x, float alpha) { return mix(x, alpha * expm1(x), negative_lanes(x)); }

vec4 float_celu(vec4 x, float alpha) { return mix(x, alpha * expm1(x / alpha), negative_lanes(x)); }

vec4 float_selu(vec4 x, float alpha, float gamma) { return gamma * float_elu(x, alpha); }

vec4 float_softplus(vec4 x) { return float_clamp_min(x, vec4(0.0)) + log1p(exp(-abs(x))); }

vec4 float_softsign(vec4 x) { return x / (1.0 + abs(x)); }

// The built-in tanh overflows to NaN on some drivers.
vec4 float_tanh(vec4 x) {
  vec4 e = expm1(-2.0 * abs(x));
  return with_sign_of(-e / (2.0 + e), x);
}

vec4 float_mish(vec4 x) { return x * float_tanh(float_softplus(x)); }

// 1 - erf(x) for x >= 0, within 1.5e-7 (Abramowitz and Stegun, 7.1.26).
vec4 erfc_positive(vec4 x) {
  vec4 t = 1.0 / (1.0 + 0.3275911 * x);
  return t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429)))) *
         exp(-x * x);
}

vec4 float_erf(vec4 x) {
  vec4 q = x * x;
  vec4 series = 1.1283791671 * x * (1.0 + q * (-1.0 / 3.0 + q * (0.1 - q / 42.0)));
  return mix(with_sign_of(1.0 - erfc_positive(abs(x)), x), series, lessThan(q, vec4(0.0625)));
}

vec4 float_gelu(vec4 x) {
  vec4 tail = 0.5 * erfc_positive(abs(x) * 0.70710678119);
  return x * mix(1.0 - tail, tail, negative_lanes(x));
}

// (1 + tanh(u)) / 2 is sigmoid(2u), which cannot overflow.
vec4 float_gelu_tanh(vec4 x) { return x * float_sigmoid(1.5957691216 * (x + 0.044715 * x * x * x)); }

// sin(x + quarters * pi / 2). The built-in promises only 2^-11, and only within one turn. Pi / 2 is taken off
// in pieces so short that their products with the count are exact, for |x| up to about 10^5.
vec4 shifted_sin(vec4 x, int quarters) {
  vec4 turns = roundEven(x * 0.63661977237);
  precise vec4 r = x - turns * 1.5703125 - turns * 4.825592041015625e-4 - turns * 1.2665987014770508e-6 -
                   turns * 9.920935796805404e-10;
  vec4 q = r * r;
  vec4 sine = r + r * q * (-1.0 / 6.0 + q * (1.0 / 120.0 + q * (-1.0 / 5040.0 + q / 362880.0)));
  vec4 cosine = 1.0 + q * (-0.5 + q * (1.0 / 24.0 + q * (-1.0 / 720.0 + q / 40320.0)));
  ivec4 quadrant = ivec4(turns - 4.0 * floor(turns * 0.25)) + quarters;
  vec4 value = mix(sine, cosine, bvec4(quadrant & 1));
  return mix(value, -value, bvec4(quadrant & 2));
}

vec4 float_sin(vec4 x) { return shifted_sin(x, 0); }

vec4 float_cos(vec4 x) { return shifted_sin(x, 1); }

vec4 float_tan(vec4 x) { return shifted_sin(x, 0) / shifted_sin(x, 1); }

// The built-in is allowed 4096 units of error. Two halvings of the angle bring it within reach of the series.
vec4 float_atan(vec4 x) {
  bvec4 steep = greaterThan(abs(x), vec4(1.0));
  vec4 t = mix(abs(x), 1.0 / abs(x), steep);
  t /= 1.0 + sqrt(1.0 + t * t);
  t /= 1.0 + sqrt(1.0 + t * t);
  vec4 q = t * t;
  vec4 angle = 4.0 * t * (1.0 + q * (-1.0 / 3.0 + q * (0.2 + q * (-1.0 / 7.0 + q / 9.0))));
  return with_sign_of(mix(angle, 1.57079632679 - angle, steep), x);
}

vec4 float_asin(vec4 x) { return 2.0 * float_atan(x / (1.0 + float_sqrt((1.0 - x) * (1.0 + x)))); }

vec4 float_acos(vec4 x) { return 2.0 * float_atan(float_sqrt(1.0 - x) / float_sqrt(1.0 + x)); }

vec4 float_cosh(vec4 x) { return exp(abs(x) - 0.69314718056) + 0.5 * exp(-abs(x)); }

vec4 float_sinh(vec4 x) { return float_cosh(x) * float_tanh(x); }

vec4 float_asinh(vec4 x) {
  vec4 a = abs(x);
  vec4 near = log1p(a + a * a / (1.0 + sqrt(1.0 + a * a)));
  return with_sign_of(mix(near, log(a) + 0.69314718056, greaterThan(a, vec4(1e4))), x);
}

vec4 float_acosh(vec4 x) {
  vec4 near = log1p(x - 1.0 + sqrt((x - 1.0) * (x + 1.0)));
  return nan_unless(mix(near, log(x) + 0.69314718056, greaterThan(x, vec4(1e4))), greaterThanEqual(x, vec4(1.0)));
}

vec4 float_atanh(vec4 x) {
  vec4 a = abs(x);
  return nan_unless(with_sign_of(0.5 * log1p(2.0 * a / (1.0 - a)), x), lessThanEqual(a, vec4(1.0)));
}
