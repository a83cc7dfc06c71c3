// What is left of a norm before the product: one factor for each row, from the moments of the activations
// that the lanes have seen.

const uint PLACES = FRAGMENT_K / X_RUN;
shared vec2 row_moments[DOWN * BESIDE][SPLIT * PLACES][TILE_ROWS];
shared float row_factors[DOWN * BESIDE][TILE_ROWS];

// All threads must call it.
void find_row_factors(uint place, uint part) {
  [[unroll]] for (uint m = 0u; m < M; ++m) {
    [[unroll]] for (uint i = 0u; i < X_RUNS; ++i) {
      row_moments[place][part * PLACES + X_PLACE(i)][m * X_ROWS + X_ROW(i)] = moments[m][i];
    }
  }
  barrier();
  for (uint row = part * SUBGROUP + lane; row < TILE_ROWS; row += SPLIT * SUBGROUP) {
    vec2 total = vec2(0.0);
    [[unroll]] for (uint i = 0u; i < SPLIT * PLACES; ++i) total += row_moments[place][i][row];
    total /= float(DEPTH);
    float variance = total.y - (CENTRED == 1 ? total.x * total.x : 0.0);
    row_factors[place][row] = inversesqrt((variance < 0.0 ? 0.0 : variance) + EPSILON);
  }
  // With a split K, the sums meet behind a barrier of their own.
  if (SPLIT == 1) barrier();
}
