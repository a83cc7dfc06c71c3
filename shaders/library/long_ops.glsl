// The elementwise ops on int64, named as in float_ops.glsl. They use pairs of words, which every device has.

struct long4 { uvec4 low; ivec4 high; };

long4 long_mix(long4 a, long4 b, bvec4 take_b) {
  return long4(mix(a.low, b.low, take_b), mix(a.high, b.high, take_b));
}

long4 long_add(long4 a, long4 b) {
  uvec4 low = a.low + b.low;
  return long4(low, a.high + b.high + ivec4(lessThan(low, a.low)));
}

long4 long_sub(long4 a, long4 b) { return long4(a.low - b.low, a.high - b.high - ivec4(lessThan(a.low, b.low))); }

long4 long_mul(long4 a, long4 b) {
  uvec4 high, low;
  umulExtended(a.low, b.low, high, low);
  return long4(low, ivec4(high) + ivec4(a.low) * b.high + a.high * ivec4(b.low));
}

long4 long_neg(long4 x) { return long_sub(long4(uvec4(0u), ivec4(0)), x); }

long4 long_abs(long4 x) { return long_mix(x, long_neg(x), lessThan(x.high, ivec4(0))); }

long4 long_sign(long4 x) { return int_to_long((x.high >> 31) | long_to_bool(x)); }

ivec4 long_equal(long4 a, long4 b) { return ivec4(equal(a.low, b.low)) & ivec4(equal(a.high, b.high)); }

ivec4 long_less(long4 a, long4 b) {
  return mix(ivec4(lessThan(a.high, b.high)), ivec4(lessThan(a.low, b.low)), equal(a.high, b.high));
}

ivec4 long_greater(long4 a, long4 b) { return long_less(b, a); }

ivec4 long_less_or_equal(long4 a, long4 b) { return long_less(b, a) ^ 1; }

ivec4 long_greater_or_equal(long4 a, long4 b) { return long_less(a, b) ^ 1; }

long4 long_where(ivec4 condition, long4 a, long4 b) { return long_mix(b, a, bvec4(condition)); }

long4 long_max(long4 a, long4 b) { return long_where(long_less(a, b), b, a); }

long4 long_min(long4 a, long4 b) { return long_where(long_less(a, b), a, b); }

// Long division of the magnitudes, a bit at a time. It truncates, and gives 0 for a zero divisor.
long4 long_div(long4 a, long4 b) {
  long4 bits = long_abs(a);
  long4 divisor = long_abs(b);
  long4 rest = long4(uvec4(0u), ivec4(0));
  for (int i = 0; i < 64; ++i) {
    rest = long_add(rest, rest);
    rest.low |= uvec4(bits.high) >> 31;
    bits = long_add(bits, bits);
    long4 reduced = long_sub(rest, divisor);
    bvec4 fits = greaterThanEqual(reduced.high, ivec4(0));
    rest = long_mix(rest, reduced, fits);
    bits.low |= uvec4(fits);
  }
  return long_mul(bits, long_mul(long_sign(a), long_sign(b)));
}

long4 long_mod(long4 a, long4 b, float fmod) {
  long4 rest = long_where(long_to_bool(b), long_sub(a, long_mul(long_div(a, b), b)), b);
  bvec4 opposed = lessThan(long_mul(long_sign(rest), long_sign(b)).high, ivec4(0));
  return fmod != 0.0 ? rest : long_mix(rest, long_add(rest, b), opposed);
}

long4 long_bitwise_and(long4 a, long4 b) { return long4(a.low & b.low, a.high & b.high); }

long4 long_bitwise_or(long4 a, long4 b) { return long4(a.low | b.low, a.high | b.high); }

long4 long_bitwise_xor(long4 a, long4 b) { return long4(a.low ^ b.low, a.high ^ b.high); }

long4 long_bitwise_not(long4 x) { return long4(~x.low, ~x.high); }

// At most 64.
uvec4 shift_of(long4 by) { return mix(uvec4(64u), min(by.low, 64u), equal(by.high, ivec4(0))); }

long4 long_bit_shift(long4 x, long4 by) {
  uvec4 n = shift_of(by);
  long4 moved = long4(x.low << (n & 31u), (x.high << (n & 31u)) | ivec4(x.low >> 1 >> (~n & 31u)));
  moved = long_mix(moved, long4(uvec4(0u), ivec4(moved.low)), greaterThan(n, uvec4(31u)));
  return long_mix(moved, long4(uvec4(0u), ivec4(0)), equal(n, uvec4(64u)));
}

long4 long_bit_shift_right(long4 x, long4 by) {
  uvec4 n = min(shift_of(by), 63u);
  long4 moved = long4((x.low >> (n & 31u)) | (uvec4(x.high) << 1 << (~n & 31u)), x.high >> (n & 31u));
  return long_mix(moved, int_to_long(moved.high), greaterThan(n, uvec4(31u)));
}
