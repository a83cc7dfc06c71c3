// What lanes_patch.comp does with halves or bytes. patch_twofold.comp has the same names.

FragmentSum sums[M][N];

void start_sums() {
  [[unroll]] for (uint m = 0u; m < M; ++m) {
    [[unroll]] for (uint n = 0u; n < N; ++n) sums[m][n] = FragmentSum(SUM(0));
  }
}

void store_piece(uint turn, uint place) {
  patch_quads[place] = pieces[turn].xy;
#if PIECE_QUADS == 2
  patch_quads[place + 1u] = pieces[turn].zw;
#endif
}

void multiply(Weights weights[N], uint stage, uint step, uint k) {
  FragmentW w[N];
  [[unroll]] for (uint n = 0u; n < N; ++n) put_weights(w[n], weights[n]);
  [[unroll]] for (uint m = 0u; m < M; ++m) {
    FragmentX x;
    [[unroll]] for (uint i = 0u; i < X_RUNS; ++i) put_loaded(x, i, read_patch(stage, step, k, m, i));
    [[unroll]] for (uint n = 0u; n < N; ++n) sums[m][n] = MULTIPLY(x, w[n], sums[m][n]);
  }
}

void end_sums(Tile tile) {
  [[unroll]] for (uint m = 0u; m < M; ++m) {
    [[unroll]] for (uint n = 0u; n < N; ++n) take_totals(m, n, sums[m][n]);
  }
}
