// Matrix product on cooperative matrices, for convolutions too. A workgroup is DOWN x BESIDE tiles, and SPLIT
// subgroups share the K of each. Their sums meet in shared memory, PASS_QUADS of each lane at a time.

const uint GROUPS_BESIDE = (PRODUCT_QUADS * 4 + BESIDE * TILE_COLUMNS - 1) / (BESIDE * TILE_COLUMNS);
const uint GROUPS_DOWN = (LINES + DOWN * TILE_LINES - 1) / (DOWN * TILE_LINES);
const uint PASSES = (TILE_QUADS + PASS_QUADS - 1) / PASS_QUADS;
const uint ITEMS = (PASS_QUADS + SPLIT - 1) / SPLIT;  // that a thread finishes in a pass

Tile tile;
uint place;  // of the tile in the workgroup
uint part;
Operands operands[ITEMS];
#if SHIFTED
vec4 shifts[ITEMS];
#endif

uint item_at(uint pass, uint i) { return pass * PASS_QUADS + i * SPLIT + part; }
bool has_item(uint pass, uint i) {
  return (PASS_QUADS % SPLIT == 0 || i * SPLIT + part < PASS_QUADS) &&
         (TILE_QUADS % PASS_QUADS == 0 || item_at(pass, i) < TILE_QUADS);
}

void fetch_pass(uint pass) {
  [[unroll]] for (uint i = 0u; i < ITEMS; ++i) {
    uint at = item_at(pass, i);
    if (!has_item(pass, i)) continue;
    uint quad = min(quad_at(tile, at), PRODUCT_QUADS - 1);
    operands[i] = fetch(tile.batch, min(row_at(tile, at), ROWS - 1), quad);
#if SHIFTED
    shifts[i] = load_shift(tile.batch, quad);
#endif
  }
}

void finish_item(vec4 sum, uint pass, uint i) {
  uint row = row_at(tile, item_at(pass, i));
  uint quad = quad_at(tile, item_at(pass, i));
#if NORMALIZED
  sum = fma(sum, vec4(row_factors[place][row - tile.row]), shifts[i]);
#elif SHIFTED
  sum += shifts[i];
#endif
  if (((TAPS == 1 && ROWS % TILE_ROWS == 0) || row < ROWS) && (PRODUCT_QUADS * 4 % TILE_COLUMNS == 0 || quad < PRODUCT_QUADS))
    finish(sum, operands[i], tile.batch, row, quad);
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
  tile = Tile(group / (GROUPS_BESIDE * GROUPS_DOWN), (group / GROUPS_BESIDE % GROUPS_DOWN * DOWN + place / BESIDE) * TILE_LINES,
              LINES - 1, (group % GROUPS_BESIDE * BESIDE + place % BESIDE) * TILE_COLUMNS);
  bool real = (DOWN == 1 || tile.row < LINES) && (BESIDE == 1 || tile.column < PRODUCT_QUADS * 4);
  if (SPLIT == 1 && NORMALIZED == 0 && STAGES_ROW == 0 && !real) return;

  start_product(tile, part);
  // Registers permitting, the epilogue's loads travel with the first step's.
  if (FETCH_EARLY == 1) fetch_pass(0u);
  end_product(tile, part);
#if NORMALIZED
  find_row_factors(place, part);
#endif
  if (SPLIT > 1 || real) finish_tile(real);
#if NORMALIZED
  if (real) store_norm(tile, place, part);
#endif
}
