// The product of a tile of lane_tile.comp, in halves or bytes. load_a gives a quad of them, and one of the files
// weights_*.comp the other operand. A whole step is on its way while the one before is multiplied, which suits
// a small product, whose time is that of its loads.

uvec2 x_words[K][M][X_RUNS];
Weights w_words[K][N];
FragmentSum sums[M][N];

#if NORMALIZED
// A norm that centres its rows ignores a shift, so each row loses a typical value of its own. Otherwise a large
// mean would drown a small variance.
f16vec4 leading[M][X_RUNS];
vec2 moments[M][X_RUNS];  // the sum of the activations, and of their squares

float16_t pivot_of(f16vec4 x) { return max(min(x[0], x[1]), min(max(x[0], x[1]), x[2])); }
#endif

void start_w(Tile tile, uint step, uint k) {
  [[unroll]] for (uint n = 0u; n < N; ++n) w_words[k][n] = load_weights(W_AT(tile, step, k, n));
}

void start_x(Tile tile, uint step, uint k) {
  [[unroll]] for (uint m = 0u; m < M; ++m) {
    [[unroll]] for (uint i = 0u; i < X_RUNS; ++i) x_words[k][m][i] = load_a(X_AT(tile, step, k, m, i));
  }
}

void put_x(inout FragmentX x, uint m, uvec2 words[X_RUNS]) {
  [[unroll]] for (uint i = 0u; i < X_RUNS; ++i) {
#if NORMALIZED
    f16vec4 quad = halves_of(words[i]);
    if (CENTRED == 1) quad -= pivot_of(leading[m][i]);
    [[unroll]] for (uint j = 0u; j < X_RUN; ++j) {
      float value = float(quad[x_component(i, j)]);
      moments[m][i] = vec2(moments[m][i].x + value, fma(value, value, moments[m][i].y));
    }
    put_run(x, i, quad);
#else
    put_loaded(x, i, words[i]);
#endif
  }
}

void multiply_loaded(uint k) {
  FragmentW w[N];
  [[unroll]] for (uint n = 0u; n < N; ++n) put_weights(w[n], w_words[k][n]);
  [[unroll]] for (uint m = 0u; m < M; ++m) {
    FragmentX x;
    put_x(x, m, x_words[k][m]);
    [[unroll]] for (uint n = 0u; n < N; ++n) sums[m][n] = MULTIPLY(x, w[n], sums[m][n]);
  }
}

void start_product(Tile tile, uint part) {
  [[unroll]] for (uint k = 0u; k < K; ++k) {
    start_w(tile, part, k);
    if (STAGES_ROW == 0) start_x(tile, part, k);
  }
#if STAGES_ROW
  stage_row();
  [[unroll]] for (uint k = 0u; k < K; ++k) start_x(tile, part, k);
#endif
#if NORMALIZED
  [[unroll]] for (uint m = 0u; m < M; ++m) {
    [[unroll]] for (uint i = 0u; i < X_RUNS; ++i) leading[m][i] = halves_of(load_norm(line_at(tile, m, i), 0u));
  }
#endif
}

// Sums every SPLIT-th step, beginning with number `part`.
void end_product(Tile tile, uint part) {
  [[unroll]] for (uint m = 0u; m < M; ++m) {
    [[unroll]] for (uint n = 0u; n < N; ++n) sums[m][n] = FragmentSum(SUM(0));
#if NORMALIZED
    [[unroll]] for (uint i = 0u; i < X_RUNS; ++i) moments[m][i] = vec2(0.0);
#endif
  }
#if STEPS > SPLIT
  [[dont_unroll]] for (uint step = part + SPLIT; step < STEPS; step += SPLIT) {
    [[unroll]] for (uint k = 0u; k < K; ++k) {
      multiply_loaded(k);
      start_w(tile, step, k);
      start_x(tile, step, k);
    }
  }
#endif
  [[unroll]] for (uint k = 0u; k < K; ++k) multiply_loaded(k);
  [[unroll]] for (uint m = 0u; m < M; ++m) {
    [[unroll]] for (uint n = 0u; n < N; ++n) take_totals(m, n, sums[m][n]);
  }
}
