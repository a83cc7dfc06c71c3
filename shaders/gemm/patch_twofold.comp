// What lanes_patch.comp does in fp32. The patch holds each quad as its high and its low halves, under one factor for the whole
// workgroup. The rows that it does not suit stay open, and the next attempt has the factor for the largest of them.

const uint CELLS = PATCH_HEIGHT * PATCH_PITCH;
const uint SUBGROUPS = THREADS / SUBGROUP;

shared uint cell_tops[CELLS];  // as bits, which have the order of the magnitudes
shared float subgroup_tops[SUBGROUPS];
float factor;
float open_top;  // the largest activation that an open row meets, or 0 before that is known
float piece_tops[TURNS];
float open_rows[M][HELD_ROWS];  // 1 or 0
int row_exponents[M][HELD_ROWS];

// All threads must call it.
float greatest_in_workgroup(float x) {
  x = greatest_among(x, SUBGROUP - 1);
  if (lane == 0u) subgroup_tops[gl_SubgroupID] = x;
  barrier();
  [[unroll]] for (uint i = 0u; i < SUBGROUPS; ++i) x = max(x, subgroup_tops[i]);
  return x;
}

vec4 piece_of(uint turn) { return float_mul(pieces[turn], piece_factors[STAGE_LAYERS == 1 ? 0u : turn]); }

void start_sums(Tile tile, uint part) {
  [[unroll]] for (uint turn = 0u; turn * THREADS < CELLS; ++turn) {
    if (piece_number(turn) < CELLS) cell_tops[piece_number(turn)] = 0u;
  }
  float top = 0.0;
  [[unroll]] for (uint turn = 0u; turn < TURNS; ++turn) {
    piece_tops[turn] = 0.0;
    top = max(top, greatest_of(abs(piece_of(turn))));
  }
  factor = guessed_factor(greatest_in_workgroup(top > 0.0 ? top : 0.0));
  open_top = 0.0;
  [[unroll]] for (uint at = 0u; at < TILE_QUADS; ++at) totals[at] = vec4(0.0);
  [[unroll]] for (uint i = 0u; i < M * HELD_ROWS; ++i) open_rows[i / HELD_ROWS][i % HELD_ROWS] = 1.0;
}

void store_piece(uint turn, uint place) {
  vec4 x = piece_of(turn);
  float top = greatest_of(abs(x));
  piece_tops[turn] = max(piece_tops[turn], top);
  // A larger one would overflow, and spoil the settled rows that alone can meet it.
  if (open_top > 0.0 && top > open_top) x = vec4(0.0);
  f16vec4 high, low;
  split(float_mul(x, vec4(factor)), high, low);
  patch_quads[place] = uvec4(packFloat2x16(high.xy), packFloat2x16(high.zw), packFloat2x16(low.xy), packFloat2x16(low.zw));
}

void multiply(Weights weights[N], uint stage, uint step, uint k) {
  [[unroll]] for (uint m = 0u; m < M; ++m) {
    FragmentX high, low;
    [[unroll]] for (uint i = 0u; i < X_RUNS; ++i) {
      uvec4 words = read_patch(stage, step, k, m, i);
      put_loaded(high, i, words.xy);
      put_loaded(low, i, words.zw);
    }
    [[unroll]] for (uint n = 0u; n < N; ++n) {
      FragmentSum part = product_of(high, low, weights[n]);
      [[unroll]] for (uint i = 0u; i < SUM_RUNS; ++i) {
        uint at = (m * N + n) * SUM_RUNS + i;
        totals[at] = fma(quad_of_sums(part, i), vec4(open_rows[m][SUM_SLOT(i)]), totals[at]);
      }
    }
  }
}

float top_of_line(uint line) {
  uint cell = place_of_line(line, row_of_line(first_line)) / CELL_PIECES;
  uint top = 0u;
  [[unroll]] for (uint tap = 0u; tap < TAPS; ++tap) top = max(top, cell_tops[cell + cell_of_tap(tap)]);
  return uintBitsToFloat(top);
}

// Whether no row of the workgroup is open after this attempt. All threads must call it.
bool settle_rows(Tile tile) {
  [[unroll]] for (uint turn = 0u; turn < TURNS; ++turn) {
    uvec4 at = piece_at(turn);
    // A NaN counts as an infinity, which an attempt can settle.
    atomicMax(cell_tops[place_of_piece(0u, at.y, at.z, 0u) / CELL_PIECES], min(floatBitsToUint(piece_tops[turn]), 0x7f800000u));
  }
  barrier();
  float greatest = 0.0;
  [[unroll]] for (uint i = 0u; i < M * HELD_ROWS; ++i) {
    uint m = i / HELD_ROWS;
    uint slot = i % HELD_ROWS;
    float top = top_of_line(min(row_at(tile, m * N * SUM_RUNS + slot * SUM_RUNS / HELD_ROWS), tile.last_row));
    bool was_open = open_rows[m][slot] != 0.0;
    bool is_open = was_open && !suits(factor, top) && top != open_top;
    if (was_open) row_exponents[m][slot] = exponent_of(factor);
    if (is_open) greatest = max(greatest, top);
    open_rows[m][slot] = is_open ? 1.0 : 0.0;
  }
  open_top = greatest_in_workgroup(greatest);
  if (open_top == 0.0) return true;
  factor = factor_for(open_top, KNOWN_EXPONENT);
  [[unroll]] for (uint at = 0u; at < TILE_QUADS; ++at) {
    if (open_rows[at / (N * SUM_RUNS)][SUM_SLOT(at % SUM_RUNS)] != 0.0) totals[at] = vec4(0.0);
  }
  return false;
}

void end_sums(Tile tile) {
  [[unroll]] for (uint at = 0u; at < TILE_QUADS; ++at) unscale(tile, at, row_exponents[at / (N * SUM_RUNS)][SUM_SLOT(at % SUM_RUNS)]);
}
