// As lanes.comp, for a large product, whose time is that of its instructions. Only AHEAD fragments of the depth
// pass from a step to the next, since the compiler copies each register that does. It moves the other loads
// ahead by itself. None does on a GPU that has few registers and many threads to wait with.

struct Loaded { uvec2 x[M][X_RUNS]; Weights w[N]; };

Loaded loaded[AHEAD + 1];
FragmentSum sums[M][N];

void start_loads(uint slot, Tile tile, uint step, uint k) {
  [[unroll]] for (uint n = 0u; n < N; ++n) loaded[slot].w[n] = load_weights(W_AT(tile, step, k, n));
  [[unroll]] for (uint m = 0u; m < M; ++m) {
    [[unroll]] for (uint i = 0u; i < X_RUNS; ++i) loaded[slot].x[m][i] = load_a(X_AT(tile, step, k, m, i));
  }
}

void multiply_oldest() {
  FragmentW w[N];
  [[unroll]] for (uint n = 0u; n < N; ++n) put_weights(w[n], loaded[0].w[n]);
  [[unroll]] for (uint m = 0u; m < M; ++m) {
    FragmentX x;
    put_x(x, m, loaded[0].x[m]);
    [[unroll]] for (uint n = 0u; n < N; ++n) sums[m][n] = MULTIPLY(x, w[n], sums[m][n]);
  }
  [[unroll]] for (uint slot = 1u; slot <= AHEAD; ++slot) loaded[slot - 1u] = loaded[slot];
}

void start_product(Tile tile, uint part) {
  [[unroll]] for (uint k = 1u; k <= AHEAD; ++k) start_loads(k - 1u, tile, part, k - 1u);
}

// Sums every SPLIT-th step, beginning with number `part`.
void end_product(Tile tile, uint part) {
  [[unroll]] for (uint m = 0u; m < M; ++m) {
    [[unroll]] for (uint n = 0u; n < N; ++n) sums[m][n] = first_sums(tile, n, part);
  }
  [[dont_unroll]] for (uint turn = 0u; turn * SPLIT + (STEPS % SPLIT == 0 ? 0u : part) < STEPS; ++turn) {
    uint step = turn * SPLIT + part;
    [[unroll]] for (uint k = 0u; k < K; ++k) {
      if (k + AHEAD < K || STEPS > SPLIT) start_loads(AHEAD, tile, k + AHEAD < K ? step : step_after(step), (k + AHEAD) % K);
      multiply_oldest();
    }
  }
  [[unroll]] for (uint m = 0u; m < M; ++m) {
    [[unroll]] for (uint n = 0u; n < N; ++n) take_totals(m, n, sums[m][n]);
  }
}
