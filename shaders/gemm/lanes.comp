// The product of a tile of lane_tile.comp, in halves or bytes. load_a gives a quad of them, and one of the files
// weights_*.comp the other operand. A whole step is on its way while the one before is multiplied, which suits
// a small product, whose time is that of its loads.

uvec2 x_words[K][M][X_RUNS];
Weights w_words[K][N];
FragmentSum sums[M][N];

void start_w(Tile tile, uint step, uint k) {
  [[unroll]] for (uint n = 0u; n < N; ++n) w_words[k][n] = load_weights(W_AT(tile, step, k, n));
}

void start_x(Tile tile, uint step, uint k) {
  [[unroll]] for (uint m = 0u; m < M; ++m) {
    [[unroll]] for (uint i = 0u; i < X_RUNS; ++i) x_words[k][m][i] = load_a(X_AT(tile, step, k, m, i));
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
}

// Sums every SPLIT-th step, beginning with number `part`.
void end_product(Tile tile, uint part) {
  [[unroll]] for (uint m = 0u; m < M; ++m) {
    [[unroll]] for (uint n = 0u; n < N; ++n) sums[m][n] = first_sums(tile, n, part);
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
