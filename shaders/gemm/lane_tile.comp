// A subgroup's tile of a product: TILE_ROWS x TILE_COLUMNS. K goes in STEPS of STEP_BLOCKS blocks of 16 halves or 32 bytes.

const uint M = TILE_ROWS / X_ROWS;
const uint N = TILE_COLUMNS / W_COLUMNS;
const uint K = STEP_BLOCKS * 4 * X_UNIT / FRAGMENT_K;
const uint COLUMN_FRAGMENTS = (PRODUCT_QUADS + 3) / 4 * 16 / W_COLUMNS;
const uint TILE_QUADS = M * N * SUM_RUNS;  // of a lane

// Rows past `last_row`, and columns past the end, repeat the last. With WHOLE_ROWS or WHOLE_COLUMNS there are none, and
// then a lane's accesses lie at constant offsets from its first.
struct Tile { uint batch; uint row; uint last_row; uint column; };

vec4 totals[TILE_QUADS];  // the result

uint line_at(Tile tile, uint m, uint i) {
  uint row = tile.row + m * X_ROWS + X_ROW(i);
  return WHOLE_ROWS == 1 ? row : min(row, tile.last_row);
}

uint column_fragment(Tile tile, uint n) {
  uint fragment = tile.column / W_COLUMNS + n;
  return WHOLE_COLUMNS == 1 ? fragment : min(fragment, COLUMN_FRAGMENTS - 1);
}

// The last step loads its own start again, since a branch would hold up the loads.
uint step_after(uint step) { return step + SPLIT < STEPS ? step + SPLIT : step; }

// What load_a takes for run i of fragment m of the activations, in fragment k of a step, and what load_weights takes.
#if WHOLE_ROWS
#define LINE_AT(tile, m, i) tile.row + X_ROW(0u), (m) * X_ROWS + X_BELOW(i)
#else
#define LINE_AT(tile, m, i) line_at(tile, m, i), 0u
#endif
#define X_AT(tile, step, k, m, i) tile.batch, LINE_AT(tile, m, i), step, (k) * FRAGMENT_K / (4 * X_UNIT), x_quad(k, i)
#if WHOLE_COLUMNS
#define W_AT(tile, step, k, n) tile.batch, tile.column / W_COLUMNS, n, step, k
#else
#define W_AT(tile, step, k, n) tile.batch, column_fragment(tile, n), 0u, step, k
#endif

#if !OF_BYTES
FragmentSum first_sums(Tile tile, uint n, uint part) { return FragmentSum(0.0); }
#endif

// NVIDIA's compiler moves an array of fragments to memory if a loop as large as an epilogue indexes it.
void take_totals(uint m, uint n, FragmentSum sum) {
  [[unroll]] for (uint i = 0u; i < SUM_RUNS; ++i) totals[(m * N + n) * SUM_RUNS + i] = quad_of_sums(sum, i);
}

// Where quad number `at` of this lane lies.
uint row_at(Tile tile, uint at) { return tile.row + at / (N * SUM_RUNS) * X_ROWS + SUM_ROW(at % SUM_RUNS); }
uint quad_at(Tile tile, uint at) { return tile.column / 4 + at / SUM_RUNS % N * (W_COLUMNS / 4) + SUM_PLACE(at % SUM_RUNS); }
