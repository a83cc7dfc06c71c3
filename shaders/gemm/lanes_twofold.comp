// As lanes_direct.comp, with the accuracy of fp32. Each operand is the sum of a high and a low half, and three
// products of fragments leave out only low times low. Matrix units truncate their sums, so each such triple starts
// from zero.
//
// Halves have little range, so everything is scaled by powers of two: the weights for each k and each column when
// they are packed, and the activations for each line. A line's factor is a guess. If one proves wrong the subgroup
// starts again, once for each level of a strip. load_a and load_depth_factors give quads along K, and
// load_column_exponents along the columns.

const int GUESSED_EXPONENT = 9;  // of the largest of the first activations, once scaled
const int KNOWN_EXPONENT = 13;   // of the largest that a row meets
const uint LEVELS = M / LINE_FRAGMENTS;

vec4 next_x[X_FRAGMENTS][X_RUNS];
vec4 next_factors[X_RUNS];
uvec4 next_w[N][2 * W_WORDS];
FragmentSum sums[M][N];
float factors[LINE_FRAGMENTS][X_HELD_ROWS];
float tops[X_FRAGMENTS][X_HELD_ROWS];
shared int row_exponents[THREADS / SUBGROUP][TILE_ROWS];  // since other lanes may hold the sums

int exponent_of(float x) { return (floatBitsToInt(x) >> 23) - 127; }
float factor_for(float top, int exponent) { return intBitsToFloat(min(exponent - exponent_of(top) + 127, 254) << 23); }
vec4 power_of_two(ivec4 exponent) { return intBitsToFloat((clamp(exponent, -126, 127) + 127) << 23); }

// The first attempt is for all levels, and each later one for one.
bool is_wanted(uint m, uint attempt) { return LEVELS == 1 || attempt == 0u || attempt == m / LINE_FRAGMENTS + 1u; }

void start_w(Tile tile, uint step, uint k, uint tap) {
  [[unroll]] for (uint n = 0u; n < N; ++n) {
    [[unroll]] for (uint i = 0u; i < 2 * W_WORDS; ++i) next_w[n][i] = load_word(tile.batch, column_fragment(tile, n), step, k, tap, i, lane);
  }
}

void start_x(Tile tile, uint step, uint k) {
  [[unroll]] for (uint i = 0u; i < X_RUNS; ++i) {
    next_factors[i] = load_depth_factors(tile.batch, step, k * FRAGMENT_K / 16, x_quad(k, i));
    [[unroll]] for (uint m = 0u; m < X_FRAGMENTS; ++m) next_x[m][i] = load_a(X_AT(tile, step, k, m, i));
  }
}

void multiply(Tile tile, uint attempt, uint step, uint k, uint next_step, uint next_k) {
  FragmentX x_high[X_FRAGMENTS];
  FragmentX x_low[X_FRAGMENTS];
  [[unroll]] for (uint m = 0u; m < X_FRAGMENTS; ++m) {
    [[unroll]] for (uint i = 0u; i < X_RUNS; ++i) {
      vec4 x = float_mul(next_x[m][i], next_factors[i]);
      tops[m][X_SLOT(i)] = max(tops[m][X_SLOT(i)], greatest_of(abs(x)));
      x = float_mul(x, vec4(factors[m % LINE_FRAGMENTS][X_SLOT(i)]));
      vec4 high = uintBitsToFloat(floatBitsToUint(x) & 0xffffe000u);
      put_run(x_high[m], i, f16vec4(high));
      // The low half of an infinity must not be NaN.
      put_run(x_low[m], i, max(f16vec4(float_sub(x, high)), float16_t(-64.0)));
    }
  }
  start_x(tile, next_step, next_k);
  [[unroll]] for (uint tap = 0u; tap < TAPS; ++tap) {
    FragmentW w_high[N];
    FragmentW w_low[N];
    [[unroll]] for (uint n = 0u; n < N; ++n) {
      [[unroll]] for (uint i = 0u; i < W_WORDS; ++i) {
        put_word(w_high[n], i, next_w[n][i]);
        put_word(w_low[n], i, next_w[n][W_WORDS + i]);
      }
    }
    bool is_last = tap + 1u == TAPS;
    start_w(tile, is_last ? next_step : step, is_last ? next_k : k, (tap + 1u) % TAPS);
    [[unroll]] for (uint m = 0u; m < M; ++m) {
      [[unroll]] for (uint n = 0u; n < N; ++n) {
        FragmentSum part = MULTIPLY(x_low[m + tap * LINE_FRAGMENTS], w_high[n], FragmentSum(0.0));
        part = MULTIPLY(x_high[m + tap * LINE_FRAGMENTS], w_low[n], part);
        part = MULTIPLY(x_high[m + tap * LINE_FRAGMENTS], w_high[n], part);
        if (is_wanted(m, attempt)) sums[m][n] += part;
      }
    }
  }
}

void start_product(Tile tile, uint part) {
#if STAGES_ROW
  stage_row();
#endif
  start_w(tile, part, 0u, 0u);
  start_x(tile, part, 0u);
}

void guess_factors() {
  float top = 0.0;
  [[unroll]] for (uint m = 0u; m < X_FRAGMENTS; ++m) {
    [[unroll]] for (uint i = 0u; i < X_RUNS; ++i) top = max(top, greatest_of(abs(next_x[m][i] * next_factors[i])));
    [[unroll]] for (uint slot = 0u; slot < X_HELD_ROWS; ++slot) tops[m][slot] = 0.0;
  }
  top = greatest_among(top, SUBGROUP - 1);
  [[unroll]] for (uint m = 0u; m < LINE_FRAGMENTS; ++m) {
    [[unroll]] for (uint slot = 0u; slot < X_HELD_ROWS; ++slot) factors[m][slot] = factor_for(top > 0.0 ? top : 4.0, GUESSED_EXPONENT);
  }
}

// Says whether all the subgroup's rows kept their digits and their range, and finds the factors of the next attempt.
bool factors_held(uint attempt) {
  float faults = 0.0;
  float used[LINE_FRAGMENTS][X_HELD_ROWS] = factors;
  [[unroll]] for (uint m = 0u; m < M; ++m) {
    [[unroll]] for (uint slot = 0u; slot < X_HELD_ROWS; ++slot) {
      float top = 0.0;
      [[unroll]] for (uint tap = 0u; tap < TAPS; ++tap) top = max(top, tops[m + tap * LINE_FRAGMENTS][slot]);
      top = greatest_among(top, X_PEERS);
      float factor = used[m % LINE_FRAGMENTS][slot];
      if (top > 0.0 && !(top * factor >= 1.0 && top * factor < 65504.0)) faults = 1.0;
      if (is_wanted(m, attempt + 1u)) factors[m % LINE_FRAGMENTS][slot] = factor_for(top, KNOWN_EXPONENT);
      uint row = m * X_ROWS + X_ROW(slot * X_RUNS / X_HELD_ROWS);
      if (is_wanted(m, attempt) && (lane & X_PEERS) == 0u) row_exponents[gl_SubgroupID][row] = exponent_of(factor);
    }
  }
  return greatest_among(faults, SUBGROUP - 1) == 0.0;
}

// Sums every SPLIT-th step, beginning with number `part`.
void end_product(Tile tile, uint part) {
  guess_factors();
  [[dont_unroll]] for (uint attempt = 0u; attempt <= LEVELS; ++attempt) {
    [[unroll]] for (uint m = 0u; m < M; ++m) {
      [[unroll]] for (uint n = 0u; n < N; ++n) {
        if (is_wanted(m, attempt)) sums[m][n] = FragmentSum(0.0);
      }
    }
    [[dont_unroll]] for (uint step = part; step < STEPS; step += SPLIT) {
      // The last step loads the first again, for another attempt.
      uint next = step + SPLIT < STEPS ? step + SPLIT : part;
      [[unroll]] for (uint k = 0u; k < K; ++k) multiply(tile, attempt, step, k, k + 1u < K ? step : next, (k + 1u) % K);
    }
    if (factors_held(attempt) && attempt == 0u) break;
  }
  subgroupBarrier();
  [[unroll]] for (uint m = 0u; m < M; ++m) {
    [[unroll]] for (uint n = 0u; n < N; ++n) take_totals(m, n, sums[m][n]);
  }
  [[unroll]] for (uint at = 0u; at < TILE_QUADS; ++at) {
    uint quad = column_fragment(tile, at / SUM_RUNS % N) * (W_COLUMNS / 4) + SUM_PLACE(at % SUM_RUNS);
    ivec4 exponent = load_column_exponents(tile.batch, quad) - row_exponents[gl_SubgroupID][at / (N * SUM_RUNS) * X_ROWS + SUM_ROW(at % SUM_RUNS)];
    totals[at] = float_mul(float_mul(totals[at], power_of_two(exponent >> 1)), power_of_two(exponent - (exponent >> 1)));
  }
}
