// Circular and hyperbolic functions, named as in float_ops.glsl.

// A large |x| is `quarters` times pi / 2, modulo 4, plus the result. Its mantissa multiplies just those 96 bits of
// 2 / pi that give neither whole turns nor nothing (Payne and Hanek's method).
float rest_of_large_angle(float x, out int quarters) {
  uint first = max(size_bits(vec4(x)).x >> 23, 120u) - 120u;
  // Shifted into place, since some compilers would copy a table that is indexed to memory.
  uvec4 words = uvec4(0u, 0xa2f9836eu, 0x4e441529u, 0xfc2757d1u);
  const uvec4 LATER = uvec4(0xf534ddc0u, 0xdb629599u, 0x3c439041u, 0xfe5163abu);
  [[unroll]] for (uint i = 0u; i < 4u; ++i) words = first / 32u > i ? uvec4(words.yzw, LATER[i]) : words;
  uvec3 window = words.xyz << first % 32u | words.yzw >> 1 >> 31u - first % 32u;
  uvec3 high, low;
  umulExtended(window, mantissa_of(vec4(x)).xyz, high, low);
  uint carry;
  uint fraction = uaddCarry(low.y, high.z, carry);
  uint leading = low.x + high.y + carry;
  quarters = int((leading + 0x20000000u) >> 30);
  return (float(int(leading) - (quarters << 30)) + float(fraction) * two_to(-32)) * (1.57079632679 * two_to(-30));
}

// sin(x + shift * pi / 2). The built-in promises only 2^-11, and only within one turn. Below 2^15, pi / 2 is taken
// off in pieces so short that their products with the count are exact.
vec4 shifted_sin(vec4 x, int shift) {
  bvec4 moderate = smaller_lanes(x, 15);
  vec4 turns = mix(vec4(0.0), roundEven(x * 0.63661977237), moderate);
  precise vec4 r = x - turns * 1.5703125 - turns * 4.825592041015625e-4 - turns * 1.2665987014770508e-6 -
                   turns * 9.920935796805404e-10;
  ivec4 quadrant = ivec4(turns);
  if (!all(moderate)) {
    vec4 rest;
    ivec4 quarters;
    [[unroll]] for (int i = 0; i < 4; ++i) rest[i] = rest_of_large_angle(x[i], quarters[i]);
    r = mix(with_sign_of(rest, x), r, moderate);
    quadrant = mix(quarters * sign(rank_of(x)), quadrant, moderate);
  }
  quadrant += shift;
  vec4 q = r * r;
  vec4 sine = r + r * q * (-1.0 / 6.0 + q * (1.0 / 120.0 + q * (-1.0 / 5040.0 + q / 362880.0)));
  vec4 cosine = 1.0 + q * (-0.5 + q * (1.0 / 24.0 + q * (-1.0 / 720.0 + q / 40320.0)));
  vec4 value = mix(sine, cosine, bvec4(quadrant & 1));
  return nan_unless(mix(value, -value, bvec4(quadrant & 2)), finite_lanes(x));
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
  return like_x_at_zero(with_sign_of(mix(angle, 1.57079632679 - angle, steep), x), x);
}

// Multiplied out, it would lose its digits near 1.
vec4 one_minus_square(vec4 x) { return float_mul(float_sub(vec4(1.0), x), float_add(vec4(1.0), x)); }

vec4 float_asin(vec4 x) { return like_x_at_zero(2.0 * float_atan(x / (1.0 + float_sqrt(one_minus_square(x)))), x); }

vec4 float_acos(vec4 x) { return 2.0 * float_atan(float_sqrt(1.0 - x) / float_sqrt(1.0 + x)); }

vec4 float_cosh(vec4 x) { return float_exp(float_sub(abs(x), vec4(0.69314718056))) + 0.5 * exp(-abs(x)); }

vec4 float_sinh(vec4 x) { return float_cosh(x) * float_tanh(x); }

vec4 float_asinh(vec4 x) {
  vec4 a = abs(x);
  vec4 near = log1p(a + a * a / (1.0 + sqrt(1.0 + a * a)));
  return like_x_at_zero(with_sign_of(mix(near, log(a) + 0.69314718056, greaterThan(a, vec4(1e4))), x), x);
}

vec4 float_acosh(vec4 x) {
  vec4 near = log1p(float_add(float_sub(x, vec4(1.0)), sqrt(-one_minus_square(x))));
  return nan_unless(mix(near, log(x) + 0.69314718056, greaterThan(x, vec4(1e4))), greaterThanEqual(x, vec4(1.0)));
}

vec4 float_atanh(vec4 x) {
  vec4 a = abs(x);
  return nan_unless(with_sign_of(0.5 * log1p(2.0 * a / (1.0 - a)), x), lessThanEqual(a, vec4(1.0)));
}
