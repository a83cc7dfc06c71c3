// How the activations that a lane has loaded enter a fragment.

#if NORMALIZED
// A norm that centres its rows ignores a shift, so each row loses a typical value of its own. Otherwise a large
// mean would drown a small variance.
float16_t pivot_of(uint row) {
  f16vec4 x = halves_of(load_norm(row, 0u));
  return CENTRED == 1 ? max(min(x[0], x[1]), min(max(x[0], x[1]), x[2])) : float16_t(0.0);
}

float16_t pivots[M][X_RUNS];

void find_pivots(Tile tile) {
  [[unroll]] for (uint m = 0u; m < M; ++m) {
    [[unroll]] for (uint i = 0u; i < X_RUNS; ++i) pivots[m][i] = pivot_of(line_at(tile, m, i));
  }
}
#endif

void put_x(inout FragmentX x, uint m, uvec2 words[X_RUNS]) {
  [[unroll]] for (uint i = 0u; i < X_RUNS; ++i) {
#if NORMALIZED
    put_run(x, i, halves_of(words[i]) - pivots[m][i]);
#else
    put_loaded(x, i, words[i]);
#endif
  }
}
