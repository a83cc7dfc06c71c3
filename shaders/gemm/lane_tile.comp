// A subgroup's tile of a product: TILE_ROWS x TILE_COLUMNS. K goes in STEPS of STEP_BLOCKS blocks of 16 halves or 32 bytes.
//
// With TAPS above 1 the product is a convolution's, and the tile is 16 lines side by side. A line is STRIP_HEIGHT
// pixels above one another, so that each input serves the TAPS taps of a column of the kernel.

const uint M = TILE_ROWS / X_ROWS;
const uint N = TILE_COLUMNS / W_COLUMNS;
const uint K = STEP_BLOCKS * 4 * X_UNIT / FRAGMENT_K;
const uint COLUMN_FRAGMENTS = (PRODUCT_QUADS + 3) / 4 * 16 / W_COLUMNS;
const uint TILE_QUADS = M * N * SUM_RUNS;  // of a lane
const uint TILE_LINES = TAPS == 1 ? TILE_ROWS : 16;
const uint LINE_FRAGMENTS = TILE_LINES / X_ROWS;
const uint X_FRAGMENTS = M + (TAPS - 1) * LINE_FRAGMENTS;

// `row` counts lines. Those past `last_row`, and columns past the end, repeat the last.
struct Tile { uint batch; uint row; uint last_row; uint column; };

vec4 totals[TILE_QUADS];  // the result

uint line_at(Tile tile, uint m, uint i) { return min(tile.row + m % LINE_FRAGMENTS * X_ROWS + X_ROW(i), tile.last_row); }

uint column_fragment(Tile tile, uint n) { return min(tile.column / W_COLUMNS + n, COLUMN_FRAGMENTS - 1); }

// What load_a takes for run i of fragment m of the activations, in fragment k of a step.
#define X_AT(tile, step, k, m, i) tile.batch, line_at(tile, m, i), (m) / LINE_FRAGMENTS, step, (k) * FRAGMENT_K / (4 * X_UNIT), x_quad(k, i)

// NVIDIA's compiler moves an array of fragments to memory if a loop as large as an epilogue indexes it.
void take_totals(uint m, uint n, FragmentSum sum) {
  [[unroll]] for (uint i = 0u; i < SUM_RUNS; ++i) totals[(m * N + n) * SUM_RUNS + i] = quad_of_sums(sum, i);
}

// Where quad number `at` of this lane lies.
uint row_at(Tile tile, uint at) {
  uint m = at / (N * SUM_RUNS);
  uint line = tile.row + m % LINE_FRAGMENTS * X_ROWS + SUM_ROW(at % SUM_RUNS);
#if TAPS == 1
  return line;
#else
  const uint STRIPS = (HEIGHT + STRIP_HEIGHT - 1) / STRIP_HEIGHT;
  uint y = line / WIDTH % STRIPS * STRIP_HEIGHT + m / LINE_FRAGMENTS;
  return HEIGHT % STRIP_HEIGHT == 0 || y < HEIGHT ? (line / (WIDTH * STRIPS) * HEIGHT + y) * WIDTH + line % WIDTH : ROWS;
#endif
}

uint quad_at(Tile tile, uint at) { return tile.column / 4 + at / SUM_RUNS % N * (W_COLUMNS / 4) + SUM_PLACE(at % SUM_RUNS); }
