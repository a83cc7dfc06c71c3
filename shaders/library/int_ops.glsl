// The elementwise ops on int32, on 8-bit integers and on bools, named as in float_ops.glsl.

ivec4 int_add(ivec4 a, ivec4 b) { return a + b; }

ivec4 int_sub(ivec4 a, ivec4 b) { return a - b; }

ivec4 int_mul(ivec4 a, ivec4 b) { return a * b; }

ivec4 int_max(ivec4 a, ivec4 b) { return max(a, b); }

ivec4 int_min(ivec4 a, ivec4 b) { return min(a, b); }

ivec4 int_and(ivec4 a, ivec4 b) { return a & b; }

ivec4 int_or(ivec4 a, ivec4 b) { return a | b; }

ivec4 int_xor(ivec4 a, ivec4 b) { return a ^ b; }

ivec4 int_abs(ivec4 x) { return abs(x); }

ivec4 int_neg(ivec4 x) { return -x; }

ivec4 int_sign(ivec4 x) { return sign(x); }

ivec4 int_not(ivec4 x) { return x ^ 1; }

// Truncates, and gives 0 for a zero divisor. GLSL defines division only for operands that are not negative.
ivec4 int_div(ivec4 a, ivec4 b) {
  ivec4 quotient = ivec4(uvec4(abs(a)) / max(uvec4(abs(b)), 1u));
  return quotient * sign(a) * sign(b);
}

ivec4 int_mod(ivec4 a, ivec4 b, float fmod) {
  ivec4 rest = ivec4(uvec4(abs(a)) % max(uvec4(abs(b)), 1u)) * sign(a);
  return fmod != 0.0 ? rest : mix(rest, rest + b, lessThan(sign(rest) * sign(b), ivec4(0)));
}

ivec4 int_equal(ivec4 a, ivec4 b) { return ivec4(equal(a, b)); }

ivec4 int_less(ivec4 a, ivec4 b) { return ivec4(lessThan(a, b)); }

ivec4 int_less_or_equal(ivec4 a, ivec4 b) { return ivec4(lessThanEqual(a, b)); }

ivec4 int_greater(ivec4 a, ivec4 b) { return ivec4(greaterThan(a, b)); }

ivec4 int_greater_or_equal(ivec4 a, ivec4 b) { return ivec4(greaterThanEqual(a, b)); }

ivec4 int_where(ivec4 condition, ivec4 a, ivec4 b) { return mix(b, a, bvec4(condition)); }

ivec4 int_bitwise_and(ivec4 a, ivec4 b) { return a & b; }

ivec4 int_bitwise_or(ivec4 a, ivec4 b) { return a | b; }

ivec4 int_bitwise_xor(ivec4 a, ivec4 b) { return a ^ b; }

ivec4 int_bitwise_not(ivec4 x) { return ~x; }

ivec4 int_bit_shift(ivec4 x, ivec4 by) { return mix(ivec4(0), x << (by & 31), lessThan(uvec4(by), uvec4(32u))); }

ivec4 int_bit_shift_right(ivec4 x, ivec4 by) { return x >> ivec4(min(uvec4(by), 31u)); }
