// Floats by their bits. A driver may fold isnan to false, and its arithmetic and comparisons may take a
// subnormal number for zero, but it must move bits and select among them faithfully.

uvec4 size_bits(vec4 x) { return floatBitsToUint(x) & 0x7fffffffu; }

bvec4 nan_lanes(vec4 x) { return greaterThan(size_bits(x), uvec4(0x7f800000u)); }

bvec4 finite_lanes(vec4 x) { return lessThan(size_bits(x), uvec4(0x7f800000u)); }

bvec4 negative_lanes(vec4 x) { return lessThan(x, vec4(0.0)); }

bvec4 all_of(bvec4 a, bvec4 b) { return mix(bvec4(false), a, b); }

bvec4 any_of(bvec4 a, bvec4 b) { return mix(a, bvec4(true), b); }

float two_to(int power) { return intBitsToFloat((127 + power) << 23); }

// Whether |x| < 2^power.
bvec4 smaller_lanes(vec4 x, int power) { return lessThan(size_bits(x), uvec4((127 + power) << 23)); }

vec4 nan_unless(vec4 x, bvec4 defined) { return mix(vec4(uintBitsToFloat(0x7fc00000u)), x, defined); }

// A built-in function's result, which Vulkan does not bind to be NaN where its operand is.
vec4 keeping_nan(vec4 result, vec4 x) { return mix(result, x, nan_lanes(x)); }

// The same for a function that is x itself near 0, where its steps could underflow.
vec4 like_x_at_zero(vec4 result, vec4 x) { return mix(result, x, any_of(nan_lanes(x), smaller_lanes(x, -30))); }

vec4 with_sign_of(vec4 magnitude, vec4 x) {
  return uintBitsToFloat(floatBitsToUint(magnitude) ^ (floatBitsToUint(x) & 0x80000000u));
}

// Integers in the order of the floats, with both zeros alike.
ivec4 rank_of(vec4 x) {
  ivec4 size = ivec4(size_bits(x));
  return mix(size, -size, lessThan(floatBitsToInt(x), ivec4(0)));
}

bvec4 ordered_lanes(vec4 a, vec4 b) { return lessThanEqual(max(size_bits(a), size_bits(b)), uvec4(0x7f800000u)); }

// A subnormal number becomes the nearest normal one, for functions to which only its sign matters.
vec4 unflushed(vec4 x) {
  return mix(x, with_sign_of(vec4(two_to(-126)), x), lessThan(size_bits(x) - 1u, uvec4(0x7fffffu)));
}

// x * 2^64, of subnormal numbers too.
vec4 magnified(vec4 x) {
  precise vec4 of_normal = x * two_to(64);
  precise vec4 of_subnormal = vec4(size_bits(x)) * two_to(-85);
  return mix(of_normal, with_sign_of(of_subnormal, x), smaller_lanes(x, -126));
}

// x / 2^64, which may be subnormal.
vec4 shrunk(vec4 x) {
  precise vec4 normal = x * two_to(-64);
  precise vec4 units = abs(x) * two_to(85);
  return mix(normal, with_sign_of(uintBitsToFloat(uvec4(roundEven(units))), x), smaller_lanes(x, -62));
}
