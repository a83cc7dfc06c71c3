// Parts of reductions. A `turn` moves each lane to the one before.

vec4 float_turn(vec4 x) { return x.yzwx; }

ivec4 int_turn(ivec4 x) { return x.yzwx; }

long4 long_turn(long4 x) { return long4(x.low.yzwx, x.high.yzwx); }

// The greatest value so far and its index, which is negative while there is none.
struct Best { vec4 value; ivec4 index; };

Best best_turn(Best best) { return Best(best.value.yzwx, best.index.yzwx); }

// A NaN beats every number. Between equals the first index wins, or the last.
Best best_of(Best a, Best b, bool last) {
  ivec4 ahead = float_less(a.value, b.value) | ivec4(nan_lanes(b.value));
  ivec4 behind = float_less(b.value, a.value) | ivec4(nan_lanes(a.value));
  bvec4 by_index = last ? greaterThan(b.index, a.index) : lessThan(b.index, a.index);
  bvec4 take_b = mix(bvec4(ahead), by_index, equal(ahead, behind));
  take_b = mix(take_b, lessThan(a.index, ivec4(0)), lessThan(a.index | b.index, ivec4(0)));
  return Best(mix(a.value, b.value, take_b), mix(a.index, b.index, take_b));
}

// exp(x - top). A driver may not scale both by log2(e) first, where the lowest float would overflow.
vec4 exp_below(vec4 x, vec4 top) { return float_exp(float_sub(x, top)); }

float fade_below(float x, float top) { return exp_below(vec4(x), vec4(top)).x; }

// An element of a softmax.
vec4 float_share(vec4 x, vec4 top, vec4 sum) { return exp_below(x, top) / sum; }

vec4 float_inverse_deviation(vec4 variance, float epsilon) { return inversesqrt(variance + epsilon); }

// Keys that rise with the first lane. The two zeros are equal, and a NaN is above every number.
uvec2 float_key(vec4 x) {
  uint bits = floatBitsToUint(x.x);
  return uvec2(nan_lanes(x).x ? ~0u : bits > 0x80000000u ? ~bits : bits | 0x80000000u, 0u);
}

uvec2 int_key(ivec4 x) { return uvec2(uint(x.x) ^ 0x80000000u, 0u); }

uvec2 long_key(long4 x) { return uvec2(uint(x.high.x) ^ 0x80000000u, x.low.x); }
