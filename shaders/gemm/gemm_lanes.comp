// Matrix product on cooperative matrices, for convolutions too. A workgroup is DOWN x BESIDE tiles, and SPLIT
// subgroups share the K of each. Their sums meet in shared memory, PASS_QUADS of each lane at a time.
//
// A tile that would reach past the end moves back instead. It then stores some results a second time, with the same
// bits, unless its factors might make them differ.

const uint PADDED_COLUMNS = COLUMN_FRAGMENTS * W_COLUMNS;
const uint GROUPS_BESIDE = (PRODUCT_QUADS * 4 + BESIDE * TILE_COLUMNS - 1) / (BESIDE * TILE_COLUMNS);
const uint GROUPS_DOWN = (ROWS + DOWN * TILE_ROWS - 1) / (DOWN * TILE_ROWS);
const uint PASSES = (TILE_QUADS + PASS_QUADS - 1) / PASS_QUADS;
const uint ITEMS = (PASS_QUADS + SPLIT - 1) / SPLIT;  // that a thread finishes in a pass

Tile tile;
uint place;  // of the tile in the workgroup
uint part;
uvec2 first_owned;  // row and quad
Operands operands[ITEMS];
#if NORMALIZED
vec4 shifts[ITEMS];
#endif

uint item_at(uint pass, uint i) { return pass * PASS_QUADS + i * SPLIT + part; }
bool has_item(uint pass, uint i) {
  return (PASS_QUADS % SPLIT == 0 || i * SPLIT + part < PASS_QUADS) &&
         (TILE_QUADS % PASS_QUADS == 0 || item_at(pass, i) < TILE_QUADS);
}

// What `fetch` and `finish` take for quad number `at` of this lane.
#if WHOLE_ROWS
#define ROW_AT(at) tile.row + SUM_ROW(0u), (at) / (N * SUM_RUNS) * X_ROWS + SUM_BELOW((at) % SUM_RUNS)
#else
#define ROW_AT(at) min(row_at(tile, at), ROWS - 1), 0u
#endif
#define QUAD_IN_TILE(at) ((at) / SUM_RUNS % N * (W_COLUMNS / 4) + SUM_PLACE((at) % SUM_RUNS))
#define RESULT_AT(at) tile.batch, ROW_AT(at), tile.column / 16u, (at) / SUM_RUNS % N * W_COLUMNS / 16u, QUAD_IN_TILE(at) % 4u

void fetch_pass(uint pass) {
  [[unroll]] for (uint i = 0u; i < ITEMS; ++i) {
    uint at = item_at(pass, i);
    if (!has_item(pass, i)) continue;
    operands[i] = fetch(RESULT_AT(at));
#if NORMALIZED
    shifts[i] = load_shift(tile.batch, min(quad_at(tile, at), PRODUCT_QUADS - 1));
#endif
  }
}

void finish_item(vec4 sum, uint pass, uint i) {
  uint at = item_at(pass, i);
  uint row = row_at(tile, at);
#if NORMALIZED
  sum = fma(sum, vec4(row_factors[place / BESIDE][row - tile.row]), shifts[i]);
#endif
  bool is_owned = TWOFOLD == 0 || ((WHOLE_ROWS == 0 || ROWS % TILE_ROWS == 0 || row >= first_owned.x) &&
                                        (PADDED_COLUMNS % TILE_COLUMNS == 0 || quad_at(tile, at) >= first_owned.y));
#if HAS_SEQUEL
  keep_result(finish(sum, operands[i], RESULT_AT(at)), RESULT_AT(at));
#else
  if (is_owned && (WHOLE_ROWS == 1 || row < ROWS)) finish(sum, operands[i], RESULT_AT(at));
#endif
}

#if SPLIT == 1
void finish_tile(bool real) {
  [[unroll]] for (uint at = 0u; at < TILE_QUADS; ++at) {
    if (at % PASS_QUADS == 0u && (at > 0u || FETCH_EARLY == 0)) fetch_pass(at / PASS_QUADS);
    finish_item(totals[at], at / PASS_QUADS, at % PASS_QUADS);
  }
}
#else
shared vec4 partials[DOWN * BESIDE][SPLIT][PASS_QUADS][SUBGROUP];

void finish_tile(bool real) {
  [[dont_unroll]] for (uint pass = 0u; pass < PASSES; ++pass) {
    if (pass > 0u || FETCH_EARLY == 0) fetch_pass(pass);
    if (pass > 0u) barrier();
    [[unroll]] for (uint at = 0u; at < TILE_QUADS; ++at) {
      if (at / PASS_QUADS == pass) partials[place][part][at % PASS_QUADS][lane] = totals[at];
    }
    barrier();
    [[unroll]] for (uint i = 0u; i < ITEMS; ++i) {
      if (!real || !has_item(pass, i)) continue;
      vec4 sum = partials[place][0][i * SPLIT + part][lane];
      [[unroll]] for (uint p = 1u; p < SPLIT; ++p) sum += partials[place][p][i * SPLIT + part][lane];
      finish_item(sum, pass, i);
    }
  }
}
#endif

void run(uint group) {
  uint subgroup = THREADS == SUBGROUP ? 0u : gl_SubgroupID;
  place = subgroup % (DOWN * BESIDE);
  part = SPLIT == 1 ? 0u : subgroup / (DOWN * BESIDE);
  uint first = group / GROUPS_BESIDE % GROUPS_DOWN * DOWN * TILE_ROWS;
  tile = Tile(group / (GROUPS_BESIDE * GROUPS_DOWN), first + place / BESIDE * TILE_ROWS, ROWS - 1,
              (group % GROUPS_BESIDE * BESIDE + place % BESIDE) * TILE_COLUMNS);
  bool real = (GROUPS_DOWN * DOWN * TILE_ROWS < ROWS + TILE_ROWS || tile.row < ROWS) &&
              (GROUPS_BESIDE * BESIDE * TILE_COLUMNS < PADDED_COLUMNS + TILE_COLUMNS || tile.column < PADDED_COLUMNS);
  if (SPLIT == 1 && NORMALIZED == 0 && STAGES_ROW == 0 && PATCHED == 0 && HAS_SEQUEL == 0 && !real) return;
  first_owned = uvec2(tile.row, tile.column / 4u);
#if WHOLE_ROWS
  if (ROWS % (DOWN * TILE_ROWS) != 0) tile.row = min(tile.row, ROWS - TILE_ROWS);
  if (ROWS % TILE_ROWS != 0) first = min(first, ROWS - TILE_ROWS);
#endif
  if (PADDED_COLUMNS % (BESIDE * TILE_COLUMNS) != 0) tile.column = min(tile.column, PADDED_COLUMNS - TILE_COLUMNS);
#if PATCHED
  first_line = first;
#endif
#if HAS_SEQUEL
  first_kept = uvec2(first, group % GROUPS_BESIDE * KEPT_QUADS);
#endif

  start_product(tile, part);
#if NORMALIZED
  find_pivots(tile);
  find_row_factors(tile, place, part, real);
#endif
  // Registers permitting, the epilogue's loads travel with the first step's.
  if (FETCH_EARLY == 1) fetch_pass(0u);
  end_product(tile, part);
  // With a split K, the sums meet behind a barrier of their own.
  if ((NORMALIZED == 1 || (HAS_SEQUEL == 1 && PATCHED == 1)) && SPLIT == 1) barrier();
  if (SPLIT > 1 || real) finish_tile(real);
#if HAS_SEQUEL
  run_sequel();
#endif
}
