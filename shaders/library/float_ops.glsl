// Arithmetic and comparisons on floats. The op `name` is `float_name`, and its attributes follow its operands. A
// bool is an int that is 0 or 1. In every .glsl file a paragraph is one definition, and a shader gets only those
// that it uses.

// Unless they are `precise`, a driver may regroup these with their neighbours, and take 1 - p + 1e-8 for 1 - p.
vec4 float_add(vec4 a, vec4 b) {
  precise vec4 sum = a + b;
  return sum;
}

vec4 float_sub(vec4 a, vec4 b) {
  precise vec4 difference = a - b;
  return difference;
}

vec4 float_mul(vec4 a, vec4 b) {
  precise vec4 product = a * b;
  return product;
}

uvec4 mantissa_of(vec4 x) { return (floatBitsToUint(x) & 0x7fffffu) | 0x800000u; }

// Whether x * y is `product` with no rounding, which drops 23 bits of their mantissas' product, or 24 after a carry.
bvec4 is_exact_product(vec4 product, vec4 x, vec4 y) {
  uvec4 dropped = (mantissa_of(x) * mantissa_of(y)) << (9u - uvec4(lessThan(mantissa_of(product), mantissa_of(x))));
  return all_of(equal(x * y, product), equal(dropped, uvec4(0u)));
}

// A GPU's quotients and roots may be off in the last place, so that floor(41 / 41) is 0. These two are exact
// where the result is whole, or for a quotient a half, which is where rounding it would show. Vulkan promises
// nothing of a divisor above 2^126.
vec4 float_div(vec4 a, vec4 b) {
  vec4 factor = mix(vec4(0.25), vec4(1.0), smaller_lanes(b, 126));
  vec4 quotient = float_mul(a, factor) / float_mul(b, factor);
  vec4 nearest = 0.5 * roundEven(2.0 * quotient);
  return mix(quotient, nearest, is_exact_product(a, nearest, b));
}

vec4 float_sqrt(vec4 x) {
  bvec4 small = smaller_lanes(x, -126);
  vec4 root = float_mul(sqrt(mix(x, magnified(x), small)), mix(vec4(1.0), vec4(two_to(-32)), small));
  vec4 nearest = roundEven(root);
  root = mix(root, nearest, bvec4(float_equal(nearest * nearest, x)));
  return nan_unless(root, bvec4(float_less_or_equal(vec4(0.0), x)));
}

// These four pass a NaN on, which the built-in min and max need not.
vec4 float_clamp_min(vec4 x, vec4 bound) { return mix(x, bound, lessThan(x, bound)); }

vec4 float_clamp_max(vec4 x, vec4 bound) { return mix(x, bound, greaterThan(x, bound)); }

vec4 float_max(vec4 a, vec4 b) { return keeping_nan(float_clamp_min(a, b), b); }

vec4 float_min(vec4 a, vec4 b) { return keeping_nan(float_clamp_max(a, b), b); }

vec4 float_abs(vec4 x) { return uintBitsToFloat(size_bits(x)); }

vec4 float_neg(vec4 x) { return uintBitsToFloat(floatBitsToUint(x) ^ 0x80000000u); }

vec4 float_ceil(vec4 x) { return mix(x, ceil(unflushed(x)), smaller_lanes(x, 23)); }

vec4 float_floor(vec4 x) { return mix(x, floor(unflushed(x)), smaller_lanes(x, 23)); }

vec4 float_round(vec4 x) { return mix(x, roundEven(x), smaller_lanes(x, 23)); }

vec4 float_sign(vec4 x) { return keeping_nan(vec4(sign(rank_of(x))), x); }

// C's fmod, exactly, by long division of the mantissas: a - b * trunc(a / b) is a whole b off when the quotient
// rounds up.
float fmod_one(float a, float b) {
  uvec2 size = size_bits(vec4(a, b, 0.0, 0.0)).xy;
  if (size.y == 0u || size.x >= 0x7f800000u || size.y > 0x7f800000u) return uintBitsToFloat(0x7fc00000u);
  if (size.x < size.y) return a;
  ivec2 exponent = max(ivec2(size >> 23), 1);
  uvec2 mantissa = size - (uvec2(exponent - 1) << 23);
  uint rest = mantissa.x % mantissa.y;
  for (int shift = exponent.x - exponent.y; shift > 0; shift -= 8) rest = (rest << min(shift, 8)) % mantissa.y;
  vec4 units = vec4(rest);
  vec4 result = exponent.y < 24 ? shrunk(units * two_to(exponent.y - 86)) : units * two_to(exponent.y - 150);
  return with_sign_of(result, vec4(a)).x;
}

vec4 float_mod(vec4 a, vec4 b, float fmod) {
  vec4 rest = vec4(fmod_one(a.x, b.x), fmod_one(a.y, b.y), fmod_one(a.z, b.z), fmod_one(a.w, b.w));
  bvec4 opposed = lessThan(sign(rank_of(rest)) * sign(rank_of(b)), ivec4(0));
  return fmod != 0.0 ? rest : mix(rest, gradual_add(rest, b), opposed);
}

ivec4 float_equal(vec4 a, vec4 b) { return ivec4(all_of(equal(rank_of(a), rank_of(b)), ordered_lanes(a, b))); }

ivec4 float_less(vec4 a, vec4 b) { return ivec4(all_of(lessThan(rank_of(a), rank_of(b)), ordered_lanes(a, b))); }

ivec4 float_less_or_equal(vec4 a, vec4 b) {
  return ivec4(all_of(lessThanEqual(rank_of(a), rank_of(b)), ordered_lanes(a, b)));
}

ivec4 float_greater(vec4 a, vec4 b) { return float_less(b, a); }

ivec4 float_greater_or_equal(vec4 a, vec4 b) { return float_less_or_equal(b, a); }

ivec4 float_is_nan(vec4 x) { return ivec4(nan_lanes(x)); }

ivec4 float_is_inf(vec4 x, float detect_negative, float detect_positive) {
  return ivec4(equal(floatBitsToUint(x), uvec4(0xff800000u))) * int(detect_negative != 0.0) +
         ivec4(equal(floatBitsToUint(x), uvec4(0x7f800000u))) * int(detect_positive != 0.0);
}

vec4 float_where(ivec4 condition, vec4 a, vec4 b) { return mix(b, a, bvec4(condition)); }

// A device's quotient may be two places off, which would move a tie.
vec4 float_round_div(vec4 x, vec4 y, float least, float most) {
  const float MOST_STEPS = 1048576.0;
  precise vec4 inverse = 1.0 / y;
  precise vec4 rough = x * inverse;
  precise vec4 closer = fma(fma(-rough, y, x), inverse, rough);
  vec4 steps = mix(rough, closer, lessThan(abs(rough), vec4(MOST_STEPS)));
  return nearest_whole(between(steps, vec4(max(least, -MOST_STEPS)), vec4(min(most, MOST_STEPS))));
}

vec4 between(vec4 x, vec4 least, vec4 most) { return min(greater_number(x, least), most); }

// What float_round_div rounds, for a divisor well inside the positive floats, and whole bounds below 2^17.
vec4 bounded_quotient(vec4 x, float y, float least, float most) {
  vec4 within = between(x, vec4(least * y), vec4(most * y));
  precise float inverse = 1.0 / y;
  precise vec4 rough = within * inverse;
  precise vec4 closer = fma(fma(rough, vec4(-y), within), vec4(inverse), rough);
  return closer;
}

// Adding 1.5 * 2^23 rounds at the full rate.
vec4 nearest_whole(vec4 x) {
  precise vec4 shifted = x + 12582912.0;
  precise vec4 whole = shifted - 12582912.0;
  return whole;
}

vec4 float_log_add_exp(vec4 x, vec4 y) {
  vec4 most = float_max(x, y);
  return mix(most + log1p(exp(-abs(x - y))), most, bvec4(float_is_inf(most, 1.0, 1.0)));
}
