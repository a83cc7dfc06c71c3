// As lanes.comp, for a large product, whose time is that of its instructions. Only one fragment of the depth
// passes from a step to the next, since the compiler copies each register that does. It moves the other loads
// ahead by itself. Without PREFETCH none does, for a GPU that has few registers and many threads to wait with.

uvec2 next_x[X_FRAGMENTS][X_RUNS];
Weights next_w[N];
FragmentSum sums[M][N];

void start_w(Tile tile, uint step, uint k, uint tap) {
  [[unroll]] for (uint n = 0u; n < N; ++n) next_w[n] = load_weights(tile.batch, column_fragment(tile, n), step, k, tap);
}

void start_x(Tile tile, uint step, uint k) {
  [[unroll]] for (uint m = 0u; m < X_FRAGMENTS; ++m) {
    [[unroll]] for (uint i = 0u; i < X_RUNS; ++i) next_x[m][i] = load_a(X_AT(tile, step, k, m, i));
  }
}

// Fragment k of a step, which fragment `next_k` of `next_step` follows.
void multiply(Tile tile, uint step, uint k, uint next_step, uint next_k) {
  if (PREFETCH == 0) start_x(tile, step, k);
  FragmentX x[X_FRAGMENTS];
  [[unroll]] for (uint m = 0u; m < X_FRAGMENTS; ++m) {
    [[unroll]] for (uint i = 0u; i < X_RUNS; ++i) put_loaded(x[m], i, next_x[m][i]);
  }
  if (PREFETCH == 1) start_x(tile, next_step, next_k);
  [[unroll]] for (uint tap = 0u; tap < TAPS; ++tap) {
    if (PREFETCH == 0) start_w(tile, step, k, tap);
    FragmentW w[N];
    [[unroll]] for (uint n = 0u; n < N; ++n) put_weights(w[n], next_w[n]);
    bool is_last = tap + 1u == TAPS;
    if (PREFETCH == 1) start_w(tile, is_last ? next_step : step, is_last ? next_k : k, (tap + 1u) % TAPS);
    [[unroll]] for (uint m = 0u; m < M; ++m) {
      [[unroll]] for (uint n = 0u; n < N; ++n) sums[m][n] = MULTIPLY(x[m + tap * LINE_FRAGMENTS], w[n], sums[m][n]);
    }
  }
}

void start_product(Tile tile, uint part) {
#if PREFETCH
  start_w(tile, part, 0u, 0u);
  start_x(tile, part, 0u);
#endif
}

// Sums every SPLIT-th step, beginning with number `part`.
void end_product(Tile tile, uint part) {
  [[unroll]] for (uint m = 0u; m < M; ++m) {
    [[unroll]] for (uint n = 0u; n < N; ++n) sums[m][n] = FragmentSum(SUM(0));
  }
  [[dont_unroll]] for (uint step = part; step < STEPS; step += SPLIT) {
    // The last step loads its own start again, since a branch would hold up the loads.
    uint next = step + SPLIT < STEPS ? step + SPLIT : step;
    [[unroll]] for (uint k = 0u; k < K; ++k) multiply(tile, step, k, k + 1u < K ? step : next, (k + 1u) % K);
  }
  [[unroll]] for (uint m = 0u; m < M; ++m) {
    [[unroll]] for (uint n = 0u; n < N; ++n) take_totals(m, n, sums[m][n]);
  }
}
