// What is left of a norm before the product: one factor for each row. The subgroups that have the same rows share out
// their blocks, and find the moments while the first weights are on their way.

const uint SHARERS = BESIDE * SPLIT;
const uint NORM_BLOCKS = DEPTH / 16;
const uint ROWS_AT_ONCE = SUBGROUP / 4;
const uint OWN_ROWS = TILE_ROWS / ROWS_AT_ONCE;
const uint NORM_TILES = (PRODUCT_QUADS * 4 + TILE_COLUMNS - 1) / TILE_COLUMNS;

shared vec2 row_moments[DOWN][SHARERS][TILE_ROWS];  // the sum of the activations less the pivot, and of their squares
shared float row_factors[DOWN][TILE_ROWS];

void add_moments(Tile tile, uint down, uint sharer) {
  vec2 moments[OWN_ROWS];
  uint rows[OWN_ROWS];
  float16_t own_pivots[OWN_ROWS];
  [[unroll]] for (uint i = 0u; i < OWN_ROWS; ++i) {
    moments[i] = vec2(0.0);
    rows[i] = tile.row + i * ROWS_AT_ONCE + lane / 4u;
    if (WHOLE_ROWS == 0) rows[i] = min(rows[i], tile.last_row);
    own_pivots[i] = pivot_of(rows[i]);
  }
  const uint SHARES = (NORM_BLOCKS + SHARERS - 1) / SHARERS;
  [[dont_unroll]] for (uint first = 0u; first < SHARES; first += NORM_TURNS) {
    [[unroll]] for (uint turn = 0u; turn < NORM_TURNS; ++turn) {
      uint block = (first + turn) * SHARERS + sharer;
      bool is_real = NORM_BLOCKS % (NORM_TURNS * SHARERS) == 0 || block < NORM_BLOCKS;
      [[unroll]] for (uint i = 0u; i < OWN_ROWS; ++i) {
        vec4 x = vec4(halves_of(load_norm(rows[i], (is_real ? block : 0u) * 4u + lane % 4u)) - own_pivots[i]);
        if (is_real) moments[i] += vec2(x.x + x.y + x.z + x.w, dot(x, x));
      }
    }
  }
  [[unroll]] for (uint i = 0u; i < OWN_ROWS; ++i) {
    row_moments[down][sharer][i * ROWS_AT_ONCE + lane / 4u] = vec2(sum_among(moments[i].x, 3u), sum_among(moments[i].y, 3u));
  }
}

// The mean less the pivot, and the factor.
vec2 norm_of(uint down, uint row) {
  vec2 total = vec2(0.0);
  [[unroll]] for (uint i = 0u; i < SHARERS; ++i) total += row_moments[down][i][row];
  total /= float(DEPTH);
  if (CENTRED == 0) total.x = 0.0;
  float variance = total.y - total.x * total.x;
  return vec2(total.x, inversesqrt((variance < 0.0 ? 0.0 : variance) + EPSILON));
}

// If the norm has other readers, the tiles along a row share out its blocks. This is the row in the tile, and the quad.
uvec2 stored_at(Tile tile, uint item) {
  uint block = (tile.column + TILE_COLUMNS - 1) / TILE_COLUMNS + item / (4 * TILE_ROWS) * NORM_TILES;
  return uvec2(item / 4u % TILE_ROWS, block * 4u + item % 4u);
}

// All threads must call it, and pass a barrier before they read `row_factors`.
void find_row_factors(Tile tile, uint place, uint part, bool real) {
  uint down = place / BESIDE;
  uint sharer = part * BESIDE + place % BESIDE;
#if STORES_NORM
  uint item = part * SUBGROUP + lane;
  uvec2 at = stored_at(tile, item);
  Operands_norm fetched = fetch_norm(min(tile.row + at.x, ROWS - 1), min(at.y, DEPTH / 4 - 1));
#endif
  add_moments(tile, down, sharer);
  barrier();
  for (uint row = (SHARERS - 1 - sharer) * SUBGROUP + lane; row < TILE_ROWS; row += SHARERS * SUBGROUP) {
    row_factors[down][row] = norm_of(down, row).y;
  }
#if STORES_NORM
  while (real && at.y < DEPTH / 4) {
    uint row = min(tile.row + at.x, ROWS - 1);
    vec2 norm = norm_of(down, at.x);
    vec4 x = float_sub(vec4(halves_of(load_norm(row, at.y))), vec4(pivot_of(row))) - norm.x;
    finish_norm(x * norm.y, fetched, row, at.y);
    item += SPLIT * SUBGROUP;
    at = stored_at(tile, item);
    if (at.y < DEPTH / 4) fetched = fetch_norm(min(tile.row + at.x, ROWS - 1), at.y);
  }
#endif
}
