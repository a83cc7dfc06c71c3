// A second product, of lane_results.comp. The workgroup holds whole rows of its activations, and the subgroups take
// tiles of NEXT_ROWS x NEXT_COLUMNS in turns. A step of weights is always on its way, from one tile to the next too.

const uint NEXT_M = NEXT_ROWS / X_ROWS;
const uint NEXT_N = NEXT_COLUMNS / W_COLUMNS;
const uint NEXT_K = NEXT_STEP_BLOCKS * 16 / FRAGMENT_K;
const uint NEXT_QUADS = NEXT_M * NEXT_N * SUM_RUNS;  // of a lane
const uint NEXT_DOWN = KEPT_LINES / NEXT_ROWS;
const uint NEXT_TILES = NEXT_DOWN * ((NEXT_PADDED_COLUMNS + NEXT_COLUMNS - 1) / NEXT_COLUMNS);

uvec4 next_words[NEXT_K][NEXT_N][W_WORDS];
FragmentSum next_sums[NEXT_M][NEXT_N];

uint next_column(uint number) { return min(number / NEXT_DOWN * NEXT_COLUMNS, NEXT_PADDED_COLUMNS - NEXT_COLUMNS); }

void start_next_w(uint column, uint step, uint k) {
  [[unroll]] for (uint i = 0u; i < NEXT_N * W_WORDS; ++i) {
    next_words[k][i / W_WORDS][i % W_WORDS] = load_word_next(0u, column / W_COLUMNS, i / W_WORDS, step, k, i % W_WORDS, lane);
  }
}

void multiply_kept(uint line, uint step, uint k) {
  FragmentW w[NEXT_N];
  [[unroll]] for (uint i = 0u; i < NEXT_N * W_WORDS; ++i) put_word(w[i / W_WORDS], i % W_WORDS, next_words[k][i / W_WORDS][i % W_WORDS]);
  [[unroll]] for (uint m = 0u; m < NEXT_M; ++m) {
    FragmentX x;
    [[unroll]] for (uint i = 0u; i < X_RUNS; ++i) {
      uint block = step * NEXT_STEP_BLOCKS + k * FRAGMENT_K / 16u;
      put_loaded(x, i, kept[place_of_kept(line + m * X_ROWS + X_ROW(i), block) + x_quad(k, i)]);
    }
    [[unroll]] for (uint n = 0u; n < NEXT_N; ++n) next_sums[m][n] = MULTIPLY(x, w[n], next_sums[m][n]);
  }
}

// What `fetch_next` and `finish_next` take for quad number `at` of this lane.
#define NEXT_AT(at) 0u, row + SUM_ROW(0u), (at) / (NEXT_N * SUM_RUNS) * X_ROWS + SUM_BELOW((at) % SUM_RUNS), column / 16u, (at) / SUM_RUNS % NEXT_N * W_COLUMNS / 16u, ((at) / SUM_RUNS % NEXT_N * (W_COLUMNS / 4) + SUM_PLACE((at) % SUM_RUNS)) % 4u

void run_sequel() {
  const uint SUBGROUPS = THREADS / SUBGROUP;
  uint own = SUBGROUPS == 1 ? 0u : gl_SubgroupID;
  [[unroll]] for (uint k = 0u; k < NEXT_K; ++k) start_next_w(next_column(own), 0u, k);
  barrier();
  [[dont_unroll]] for (uint number = own; number < NEXT_TILES; number += SUBGROUPS) {
    uint row = first_kept.x + number % NEXT_DOWN * NEXT_ROWS;
    if (ROWS % KEPT_LINES != 0) row = min(row, ROWS - NEXT_ROWS);
    uint column = next_column(number);
    Operands_next operands[NEXT_QUADS];
    [[unroll]] for (uint at = 0u; at < NEXT_QUADS; ++at) operands[at] = fetch_next(NEXT_AT(at));
    [[unroll]] for (uint i = 0u; i < NEXT_M * NEXT_N; ++i) next_sums[i / NEXT_N][i % NEXT_N] = FragmentSum(0.0);
    [[unroll]] for (uint step = 0u; step < NEXT_STEPS; ++step) {
      bool is_last = step + 1u == NEXT_STEPS;
      [[unroll]] for (uint k = 0u; k < NEXT_K; ++k) {
        multiply_kept(row - first_kept.x, step, k);
        if (!is_last || NEXT_TILES > SUBGROUPS) start_next_w(is_last ? next_column(number + SUBGROUPS) : column, is_last ? 0u : step + 1u, k);
      }
    }
    vec4 results[NEXT_QUADS];
    [[unroll]] for (uint m = 0u; m < NEXT_M; ++m) {
      [[unroll]] for (uint n = 0u; n < NEXT_N; ++n) {
        [[unroll]] for (uint i = 0u; i < SUM_RUNS; ++i) results[(m * NEXT_N + n) * SUM_RUNS + i] = quad_of_sums(next_sums[m][n], i);
      }
    }
    [[unroll]] for (uint at = 0u; at < NEXT_QUADS; ++at) finish_next(results[at], operands[at], NEXT_AT(at));
  }
}
