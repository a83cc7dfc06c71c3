// Indices that a shader computes. Each result lies inside an axis of `count` elements.

// An index of a gather, which counts from the end if it is negative.
uvec4 int_index(ivec4 i, int count) { return edge_index(mix(i, i + count, lessThan(i, ivec4(0))), count); }

uvec4 long_index(long4 i, int count) {
  ivec4 low = ivec4(i.low);
  return int_index(mix((i.high >> 31) ^ 0x7fffffff, low, equal(i.high, low >> 31)), count);
}

uvec4 edge_index(ivec4 i, int count) { return uvec4(clamp(i, 0, count - 1)); }

uvec4 wrap_index(ivec4 i, int count) { return uvec4(int_mod(i, ivec4(count), 0.0)); }

uvec4 reflect_index(ivec4 i, int count) {
  uint period = uint(max(2 * count - 2, 1));
  uvec4 phase = uvec4(abs(i)) % period;
  return min(phase, period - phase);
}
