// A subgroup's product of TILE_ROWS x TILE_COLUMNS on cooperative matrices that the lanes fill themselves:
// the weights are packed in the lanes' order, and load_a gives a quad of halves. K goes in STEPS of
// STEP_BLOCKS blocks of 16. Each load of the next step starts as soon as its registers are free.
//
// A lane holds X_RUNS runs of activations and SUM_RUNS quads of sums in each fragment. The macros *_ROW and
// *_PLACE say where run i lies in the fragment, and *_ELEMENTS which components it is.

const uint M = TILE_ROWS / X_ROWS;
const uint N = TILE_COLUMNS / W_COLUMNS;
const uint K = STEP_BLOCKS * 16 / FRAGMENT_K;
const uint COLUMN_FRAGMENTS = (PRODUCT_QUADS + 3) / 4 * 16 / W_COLUMNS;
const uint TILE_QUADS = M * N * SUM_RUNS;  // of a lane

#if TRANSPOSED
#define FragmentX FragmentB
#define FragmentW FragmentA
#define MULTIPLY(x, w, sum) coopMatMulAdd(w, x, sum)
#else
#define FragmentX FragmentA
#define FragmentW FragmentB
#define MULTIPLY(x, w, sum) coopMatMulAdd(x, w, sum)
#endif
#define lane gl_SubgroupInvocationID

// Rows past `last_row`, and columns past the end, repeat the last.
struct Tile { uint batch; uint row; uint last_row; uint column; };

uvec2 x_words[K][M][X_RUNS];
uvec4 w_words[K][N][W_WORDS];
FragmentSum sums[M][N];
vec4 totals[TILE_QUADS];  // the result
#if NORMALIZED
// A norm that centres its rows ignores a shift, so each row loses a typical value of its own. Otherwise a large
// mean would drown a small variance.
f16vec4 leading[M][X_RUNS];
vec2 moments[M][X_RUNS];  // the sum of the activations, and of their squares

float16_t pivot_of(f16vec4 x) { return max(min(x[0], x[1]), min(max(x[0], x[1]), x[2])); }
#endif

void start_loads(Tile tile, uint step, uint k) {
  [[unroll]] for (uint n = 0u; n < N; ++n) {
    uint fragment = tile.batch * COLUMN_FRAGMENTS + min(tile.column / W_COLUMNS + n, COLUMN_FRAGMENTS - 1);
    uint start = (fragment * STEPS + step) * (K * W_WORDS * SUBGROUP) + lane;
    [[unroll]] for (uint i = 0u; i < W_WORDS; ++i) w_words[k][n][i] = WEIGHTS(start + (k * W_WORDS + i) * SUBGROUP);
  }
  [[unroll]] for (uint m = 0u; m < M; ++m) {
    [[unroll]] for (uint i = 0u; i < X_RUNS; ++i) {
      uint row = min(tile.row + m * X_ROWS + X_ROW(i), tile.last_row);
      uint quad = k * FRAGMENT_K % 16 / 4 + X_PLACE(i) * X_RUN / 4;
      x_words[k][m][i] = load_a(tile.batch, row, step, k * FRAGMENT_K / 16, quad);
    }
  }
}

f16vec4 halves_of(uvec2 words) { return f16vec4(unpackFloat2x16(words.x), unpackFloat2x16(words.y)); }

void multiply_loaded(uint k) {
  FragmentW w[N];
  [[unroll]] for (uint n = 0u; n < N; ++n) {
    [[unroll]] for (uint i = 0u; i < 4 * W_WORDS; ++i) {
      f16vec2 pair = unpackFloat2x16(w_words[k][n][i / 4][i % 4]);
      w[n][2 * i] = pair.x;
      w[n][2 * i + 1] = pair.y;
    }
  }
  [[unroll]] for (uint m = 0u; m < M; ++m) {
    FragmentX x;
    [[unroll]] for (uint i = 0u; i < X_RUNS; ++i) {
      f16vec4 quad = halves_of(x_words[k][m][i]);
#if NORMALIZED
      if (CENTRED == 1) quad -= pivot_of(leading[m][i]);
#endif
      [[unroll]] for (uint j = 0u; j < X_RUN; ++j) x[X_ELEMENTS[i * X_RUN + j]] = quad[X_RUN == 4 ? j : X_PLACE(i) % 4];
#if NORMALIZED
      [[unroll]] for (uint j = 0u; j < X_RUN; ++j) {
        float value = float(quad[X_RUN == 4 ? j : X_PLACE(i) % 4]);
        moments[m][i] = vec2(moments[m][i].x + value, fma(value, value, moments[m][i].y));
      }
#endif
    }
    [[unroll]] for (uint n = 0u; n < N; ++n) sums[m][n] = MULTIPLY(x, w[n], sums[m][n]);
  }
}

void start_product(Tile tile, uint part) {
  [[unroll]] for (uint k = 0u; k < K; ++k) start_loads(tile, part, k);
#if NORMALIZED
  [[unroll]] for (uint m = 0u; m < M; ++m) {
    [[unroll]] for (uint i = 0u; i < X_RUNS; ++i) {
      leading[m][i] = halves_of(load_a(tile.batch, min(tile.row + m * X_ROWS + X_ROW(i), tile.last_row), 0u, 0u, 0u));
    }
  }
#endif
}

// Sums every SPLIT-th step, beginning with number `part`.
void end_product(Tile tile, uint part) {
  [[unroll]] for (uint m = 0u; m < M; ++m) {
    [[unroll]] for (uint n = 0u; n < N; ++n) sums[m][n] = FragmentSum(0.0);
#if NORMALIZED
    [[unroll]] for (uint i = 0u; i < X_RUNS; ++i) moments[m][i] = vec2(0.0);
#endif
  }
#if STEPS > SPLIT
  [[dont_unroll]] for (uint step = part + SPLIT; step < STEPS; step += SPLIT) {
    [[unroll]] for (uint k = 0u; k < K; ++k) {
      multiply_loaded(k);
      start_loads(tile, step, k);
    }
  }
#endif
  [[unroll]] for (uint k = 0u; k < K; ++k) multiply_loaded(k);
  // NVIDIA's compiler moves an array of fragments to memory if a loop as large as an epilogue indexes it.
  [[unroll]] for (uint m = 0u; m < M; ++m) {
    [[unroll]] for (uint n = 0u; n < N; ++n) {
      [[unroll]] for (uint i = 0u; i < 4 * SUM_RUNS; ++i) totals[(m * N + n) * SUM_RUNS + i / 4][i % 4] = sums[m][n][SUM_ELEMENTS[i]];
    }
  }
}

// Where quad number `at` of this lane lies.
uint row_at(Tile tile, uint at) { return tile.row + at / (N * SUM_RUNS) * X_ROWS + SUM_ROW(at % SUM_RUNS); }
uint quad_at(Tile tile, uint at) {
  return tile.column / 4 + at / SUM_RUNS % N * (W_COLUMNS / 4) + SUM_PLACE(at % SUM_RUNS);
}
