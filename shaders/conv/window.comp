// Pooling, and any convolution that no faster kernel takes: each thread walks the TAPS inputs of four output
// channels at one position.

void run(uint group) {
  uint item = group * THREADS + gl_LocalInvocationID.x;
  uint quad = quad_of(item);
  uint row = row_of(item);
  if (quad >= QUADS) return;
  Operands operands = fetch(quad, row);

#if OF_CODES
  ivec4 top = load_x(quad, row, 0u);
  UNROLL for (uint tap = 1u; tap < TAPS; ++tap) top = max(top, load_x(quad, row, tap));
  finish(float_of_codes(top), operands, quad, row);
#else
  vec4 total = vec4(MODE == MAXIMUM ? LOWEST : 0.0);
  vec4 sizes = vec4(0.0);  // NaN if any input is
  float count = 0.0;
  UNROLL for (uint tap = 0u; tap < TAPS; ++tap) {
    vec4 x = load_x(quad, row, tap);
#if MODE == MAXIMUM
    total = max(total, x);
    sizes += abs(x);
#elif MODE == AVERAGE
    total += x;
    count += counts(row, tap) ? 1.0 : 0.0;
#else
    total = fma(x, load_weight(quad, tap), total);
#endif
  }
  if (MODE == MAXIMUM) total = keeping_nan(total, sizes);
  finish(MODE == AVERAGE ? float_div(total, vec4(count)) : total, operands, quad, row);
#endif
}
