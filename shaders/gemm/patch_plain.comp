// What lanes_patch.comp does with halves or bytes. patch_twofold.comp has the same names.

FragmentSum sums[M][N];

void start_sums(Tile tile, uint part) {
  [[unroll]] for (uint m = 0u; m < M; ++m) {
    [[unroll]] for (uint n = 0u; n < N; ++n) sums[m][n] = first_sums(tile, n, part);
  }
}

void store_piece(uint turn, uint place) {
  patch_quads[place] = pieces[turn].xy;
#if PIECE_QUADS == 2
  patch_quads[place + 1u] = pieces[turn].zw;
#endif
}

// With ROLLED rows of the kernel at once, each row of 16 pixels is loaded once for all of them.
void multiply(Weights weights[ROLLED * N], uint stage, uint step, uint k) {
  const uint PIXEL_ROW = 16 / X_ROWS;
  FragmentW w[ROLLED * N];
  [[unroll]] for (uint n = 0u; n < ROLLED * N; ++n) put_weights(w[n], weights[n]);
  [[unroll]] for (uint m = 0u; m < M + (ROLLED - 1) * PIXEL_ROW; ++m) {
    FragmentX x;
#if HYBRID
    uint below = m < M ? 0u : (m - M) / PIXEL_ROW + 1u;
    coopMatLoad(x, patch_quads, place_of_run(stage, step, fragment_at(k, below), m - below * PIXEL_ROW, 0u), LINE_QUADS,
                TRANSPOSED == 1 ? COLUMN_MAJOR : ROW_MAJOR);
#else
    [[unroll]] for (uint i = 0u; i < X_RUNS; ++i) put_loaded(x, i, read_patch(stage, step, k, m, i));
#endif
    [[unroll]] for (uint row = 0u; row < ROLLED; ++row) {
      uint own = m - row * PIXEL_ROW;
      [[unroll]] for (uint n = 0u; n < N; ++n) {
        if (own < M) sums[own][n] = MULTIPLY(x, w[row * N + n], sums[own][n]);
      }
    }
  }
}

void end_sums(Tile tile) {
  [[unroll]] for (uint m = 0u; m < M; ++m) {
    [[unroll]] for (uint n = 0u; n < N; ++n) take_totals(m, n, sums[m][n]);
  }
}
