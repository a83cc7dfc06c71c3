// What is left of a norm before the product: one factor for each row, from the moments of the activations
// that the lanes have seen.

const uint PLACES = FRAGMENT_K / X_RUN;
shared vec2 row_moments[DOWN * BESIDE][SPLIT * PLACES][TILE_ROWS];
shared float row_factors[DOWN * BESIDE][TILE_ROWS];
shared float row_means[DOWN * BESIDE][TILE_ROWS];  // less the pivots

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
    if (STORES_NORM == 1) row_means[place][row] = total.x;
    row_factors[place][row] = inversesqrt((variance < 0.0 ? 0.0 : variance) + EPSILON);
  }
  // With a split K, the sums meet behind a barrier of their own.
  if (SPLIT == 1) barrier();
}

// If the norm has other readers, the tiles along a row share out its blocks.
void store_norm(Tile tile, uint place, uint part) {
#if STORES_NORM
  const uint TILES = (PRODUCT_QUADS * 4 + TILE_COLUMNS - 1) / TILE_COLUMNS;
  for (uint block = (tile.column + TILE_COLUMNS - 1) / TILE_COLUMNS; block < DEPTH / 16; block += TILES) {
    for (uint item = part * SUBGROUP + lane; item < 4 * TILE_ROWS; item += SPLIT * SUBGROUP) {
      uint row = tile.row + item / 4u;
      uint quad = block * 4u + item % 4u;
      if (row >= ROWS) break;
      vec4 x = vec4(halves_of(load_norm(row, quad)));
      if (CENTRED == 1) x = float_sub(x, vec4(pivot_of(halves_of(load_norm(row, 0u))))) - row_means[place][item / 4u];
      finish_norm(x * row_factors[place][item / 4u], fetch_norm(row, quad), row, quad);
    }
  }
#endif
}
