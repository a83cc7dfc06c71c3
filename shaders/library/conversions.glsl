// Casts, and the forms that values take in memory.

vec4 unpack_half4(uvec2 words) { return vec4(unpackHalf2x16(words.x), unpackHalf2x16(words.y)); }

// To nearest even. packHalf2x16 may truncate, which would bias every layer, and may turn an infinity into NaN.
uvec4 half_bits(vec4 x) {
  uvec4 size = size_bits(x);
  uvec4 bits = min((size - 0x38000000u + 0xfffu + ((size >> 13) & 1u)) >> 13, 0x7c00u);
  bits = mix(bits, uvec4(roundEven(min(abs(x), 1.0) * 16777216.0)), lessThan(size, uvec4(0x38800000u)));
  return mix(bits, uvec4(0x7e00u), nan_lanes(x)) | (floatBitsToUint(x) >> 16 & 0x8000u);
}

uvec2 pack_half4(vec4 x) {
#if HAS_HALVES
  return uvec2(packFloat2x16(f16vec2(x.xy)), packFloat2x16(f16vec2(x.zw)));
#elif ROUNDS_HALVES
  return uvec2(packHalf2x16(x.xy), packHalf2x16(x.zw));
#else
  uvec4 bits = half_bits(x);
  return bits.xz | bits.yw << 16;
#endif
}

// By how many bit patterns the nearest magnitude lies above `limit`. Those below it wrap around to the far end.
uint least_excess(uint least, vec4 x, float limit) {
  uvec4 excess = 2u * floatBitsToUint(x) - 2u * floatBitsToUint(limit);
  return min(min(least, min(excess.x, excess.y)), min(excess.z, excess.w));
}

// An infinity or a NaN was one in fp32 too.
bool has_overflow(uint excess, float limit) { return excess < 2u * (0x7f800000u - floatBitsToUint(limit)); }

float half_of(uint word, uint index) { return unpackHalf2x16(word >> (index % 2u * 16u)).x; }

long4 long_from_pairs(uvec2 a, uvec2 b, uvec2 c, uvec2 d) {
  return long4(uvec4(a.x, b.x, c.x, d.x), ivec4(a.y, b.y, c.y, d.y));
}

uvec2 long_pair(long4 x, int lane) { return uvec2(x.low[lane], x.high[lane]); }

ivec4 wrap_int8(ivec4 x) { return (x << 24) >> 24; }

ivec4 wrap_uint8(ivec4 x) { return x & 255; }

ivec4 wrap_int16(ivec4 x) { return (x << 16) >> 16; }

ivec4 wrap_uint16(ivec4 x) { return x & 65535; }

long4 wrap_uint32(long4 x) { return long4(x.low, ivec4(0)); }

vec4 round_to_bfloat16(vec4 x) {
  uvec4 bits = floatBitsToUint(x);
  return mix(uintBitsToFloat((bits + 0x7fffu + ((bits >> 16) & 1u)) & 0xffff0000u), x, nan_lanes(x));
}

ivec4 float_to_bool(vec4 x) { return ivec4(notEqual(floatBitsToUint(x) << 1, uvec4(0u))); }

ivec4 int_to_bool(ivec4 x) { return ivec4(notEqual(x, ivec4(0))); }

ivec4 long_to_bool(long4 x) { return int_to_bool(ivec4(x.low) | x.high); }

vec4 int_to_float(ivec4 x) { return vec4(x); }

long4 int_to_long(ivec4 x) { return long4(uvec4(x), x >> 31); }

ivec4 long_to_int(long4 x) { return ivec4(x.low); }

vec4 long_to_float(long4 x) {
  long4 size = long_abs(x);
  vec4 magnitude = vec4(uvec4(size.high)) * 4294967296.0 + vec4(size.low);
  return mix(magnitude, -magnitude, lessThan(x.high, ivec4(0)));
}

// The nearest whole number, plus `added`. Below 2^22 a sum is quicker than a conversion, and rounds ties alike if
// what it adds is even.
ivec4 nearest_int(vec4 x, const int added) {
  precise vec4 shifted = x + float(12582912 + (added & ~1));
  return floatBitsToInt(shifted) - (0x4b400000 - (added & 1));
}

// The same of bounded_quotient(x, y, 0, 255). In units of 256 steps, most of its bounds come free with the arithmetic.
ivec4 nearest_byte(vec4 x, float y, const int added) {
  precise float inverse = 1.0 / (256.0 * y);
  precise vec4 unbounded = x * inverse;
  vec4 rough = between(unbounded, vec4(0.0), vec4(1.0));
  precise vec4 closer = fma(fma(rough, vec4(-256.0 * y), x), vec4(inverse), rough);
  vec4 within = min(between(closer, vec4(0.0), vec4(1.0)), 255.0 / 256.0);
  precise vec4 shifted = fma(within, vec4(256.0), vec4(12582912 + (added & ~1)));
  return floatBitsToInt(shifted) - (0x4b400000 - (added & 1));
}

// Bytes are stored with a sign, as matrices take them: an unsigned one lies 128 lower.
uint pack_byte4(ivec4 x, const int lower) {
  int word = bitfieldInsert(bitfieldInsert(bitfieldInsert(x.x, x.y, 8, 8), x.z, 16, 8), x.w, 24, 8);
  return uint(word) ^ uint(lower) * 0x01010101u;
}

int byte_of(uint word, uint index, const int lower) { return bitfieldExtract(int(word), int(index % 4u * 8u), 8) + lower; }

ivec4 unpack_byte4(uint word, const int lower) {
  return ivec4(byte_of(word, 0u, lower), byte_of(word, 1u, lower), byte_of(word, 2u, lower), byte_of(word, 3u, lower));
}

// Truncates and saturates, and NaN gives 0. GLSL leaves a value out of range undefined.
ivec4 float_to_int(vec4 x) {
  ivec4 whole = ivec4(clamp(x, -2147483648.0, 2147483520.0));
  whole = mix(whole, ivec4(0x7fffffff), greaterThanEqual(x, vec4(2147483648.0)));
  return mix(whole, ivec4(0), nan_lanes(x));
}

long4 float_to_long(vec4 x) {
  vec4 size = mix(min(abs(x), 9223372036854775808.0), vec4(0.0), nan_lanes(x));
  vec4 high = floor(size * (1.0 / 4294967296.0));
  long4 whole = long4(uvec4(size - high * 4294967296.0), ivec4(uvec4(high)));
  long4 positive = long_mix(whole, long4(uvec4(~0u), ivec4(0x7fffffff)), lessThan(whole.high, ivec4(0)));
  return long_mix(positive, long_neg(whole), negative_lanes(x));
}

// To nearest even. A driver may round packHalf2x16 toward zero, or drop a pack and unpack altogether.
vec4 round_to_half(vec4 x) {
  uvec4 bits = floatBitsToUint(abs(x));
  vec4 size = uintBitsToFloat((bits + 0xfffu + ((bits >> 13) & 1u)) & ~0x1fffu);
  size = mix(size, roundEven(abs(x) * 16777216.0) * (1.0 / 16777216.0), lessThan(bits, uvec4(0x38800000u)));
  size = mix(size, vec4(uintBitsToFloat(0x7f800000u)), greaterThanEqual(bits, uvec4(0x477ff000u)));
  return mix(with_sign_of(size, x), x, nan_lanes(x));
}
