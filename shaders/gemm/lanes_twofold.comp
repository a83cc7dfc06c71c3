// The product of a tile of lane_tile.comp with the accuracy of fp32. Each operand is the sum of a high and a
// low half, and three products of fragments leave out only low times low. Matrix units truncate their sums, so
// each such triple starts from zero.
//
// Halves have little range, so everything is scaled by powers of two: the weights for each k and each column when
// they are packed, and the activations for each row. A row's factor is a guess, and the subgroup starts again if
// one proves wrong. load_a and load_depth_factors give quads along K, and load_column_exponents along the columns.

const int GUESSED_EXPONENT = 9;  // of the largest of the first activations, once scaled
const int KNOWN_EXPONENT = 13;   // of a row's largest

vec4 x_values[K][M][X_RUNS];
vec4 depth_factors[K][X_RUNS];
uvec4 w_words[K][N][2 * W_WORDS];
FragmentSum sums[M][N];
float factors[M][X_HELD_ROWS];
float tops[M][X_HELD_ROWS];
shared int row_exponents[THREADS / SUBGROUP][TILE_ROWS];  // since other lanes may hold the sums

int exponent_of(float x) { return (floatBitsToInt(x) >> 23) - 127; }
float factor_for(float top, int exponent) { return intBitsToFloat(min(exponent - exponent_of(top) + 127, 254) << 23); }
vec4 power_of_two(ivec4 exponent) { return intBitsToFloat((clamp(exponent, -126, 127) + 127) << 23); }

void start_loads(Tile tile, uint step, uint k) {
  uint depth = depth_fragment(step, k, 0u);
  [[unroll]] for (uint n = 0u; n < N; ++n) {
    uint start = ((tile.batch * COLUMN_FRAGMENTS + column_fragment(tile, n)) * DEPTH_FRAGMENTS + depth) * (2 * W_WORDS * SUBGROUP) + lane;
    [[unroll]] for (uint i = 0u; i < 2 * W_WORDS; ++i) w_words[k][n][i] = WEIGHTS(start + i * SUBGROUP);
  }
  [[unroll]] for (uint i = 0u; i < X_RUNS; ++i) {
    uint quad = (step * STEP_BLOCKS + k * FRAGMENT_K / 16) * 4 + x_quad(k, i);
    depth_factors[k][i] = load_depth_factors(tile.batch, quad);
    [[unroll]] for (uint m = 0u; m < M; ++m) x_values[k][m][i] = load_a(tile.batch, line_at(tile, m, i), quad);
  }
}

void multiply_loaded(uint k) {
  FragmentW w_high[N];
  FragmentW w_low[N];
  [[unroll]] for (uint n = 0u; n < N; ++n) {
    [[unroll]] for (uint i = 0u; i < W_WORDS; ++i) {
      put_word(w_high[n], i, w_words[k][n][i]);
      put_word(w_low[n], i, w_words[k][n][W_WORDS + i]);
    }
  }
  [[unroll]] for (uint m = 0u; m < M; ++m) {
    FragmentX x_high;
    FragmentX x_low;
    [[unroll]] for (uint i = 0u; i < X_RUNS; ++i) {
      vec4 x = float_mul(x_values[k][m][i], depth_factors[k][i]);
      tops[m][X_SLOT(i)] = max(tops[m][X_SLOT(i)], greatest_of(abs(x)));
      x = float_mul(x, vec4(factors[m][X_SLOT(i)]));
      vec4 high = uintBitsToFloat(floatBitsToUint(x) & 0xffffe000u);
      put_run(x_high, i, f16vec4(high));
      // The low half of an infinity must not be NaN.
      put_run(x_low, i, max(f16vec4(float_sub(x, high)), float16_t(-64.0)));
    }
    [[unroll]] for (uint n = 0u; n < N; ++n) {
      FragmentSum part = MULTIPLY(x_low, w_high[n], FragmentSum(0.0));
      part = MULTIPLY(x_high, w_low[n], part);
      sums[m][n] += MULTIPLY(x_high, w_high[n], part);
    }
  }
}

void start_product(Tile tile, uint part) {
#if STAGES_ROW
  stage_row();
#endif
  [[unroll]] for (uint k = 0u; k < K; ++k) start_loads(tile, part, k);
}

float guessed_factor() {
  float top = 0.0;
  [[unroll]] for (uint m = 0u; m < M; ++m) {
    [[unroll]] for (uint i = 0u; i < X_RUNS; ++i) top = max(top, greatest_of(abs(x_values[0][m][i] * depth_factors[0][i])));
  }
  top = greatest_among(top, SUBGROUP - 1);
  return factor_for(top > 0.0 ? top : 4.0, GUESSED_EXPONENT);
}

// Whether all the subgroup's rows kept their digits and their range.
bool factors_held() {
  float faults = 0.0;
  [[unroll]] for (uint m = 0u; m < M; ++m) {
    [[unroll]] for (uint slot = 0u; slot < X_HELD_ROWS; ++slot) {
      tops[m][slot] = greatest_among(tops[m][slot], X_PEERS);
      float scaled = tops[m][slot] * factors[m][slot];
      if (tops[m][slot] > 0.0 && !(scaled >= 1.0 && scaled < 65504.0)) faults = 1.0;
    }
  }
  return greatest_among(faults, SUBGROUP - 1) == 0.0;
}

// Sums every SPLIT-th step, beginning with number `part`.
void end_product(Tile tile, uint part) {
  float guess = guessed_factor();
  [[dont_unroll]] for (uint attempt = 0u; attempt < 2u; ++attempt) {
    [[unroll]] for (uint m = 0u; m < M; ++m) {
      [[unroll]] for (uint n = 0u; n < N; ++n) sums[m][n] = FragmentSum(0.0);
      [[unroll]] for (uint slot = 0u; slot < X_HELD_ROWS; ++slot) {
        factors[m][slot] = attempt == 0u ? guess : factor_for(tops[m][slot], KNOWN_EXPONENT);
        tops[m][slot] = 0.0;
      }
    }
    // The last step loads the first again, for another attempt.
    [[dont_unroll]] for (uint step = part; step < STEPS; step += SPLIT) {
      [[unroll]] for (uint k = 0u; k < K; ++k) {
        multiply_loaded(k);
        if (STEPS > SPLIT) start_loads(tile, step + SPLIT < STEPS ? step + SPLIT : part, k);
      }
    }
    if (factors_held()) break;
  }
  [[unroll]] for (uint m = 0u; m < M; ++m) {
    [[unroll]] for (uint i = 0u; i < X_RUNS; ++i) {
      if ((lane & X_PEERS) == 0u) row_exponents[gl_SubgroupID][m * X_ROWS + X_ROW(i)] = exponent_of(factors[m][X_SLOT(i)]);
    }
  }
  subgroupBarrier();
  [[unroll]] for (uint m = 0u; m < M; ++m) {
    [[unroll]] for (uint n = 0u; n < N; ++n) {
      [[unroll]] for (uint i = 0u; i < SUM_RUNS; ++i) {
        uint quad = column_fragment(tile, n) * (W_COLUMNS / 4) + SUM_PLACE(i);
        ivec4 exponent = load_column_exponents(tile.batch, quad) - row_exponents[gl_SubgroupID][m * X_ROWS + SUM_ROW(i)];
        vec4 halfway = float_mul(quad_of_sums(sums[m][n], i), power_of_two(exponent >> 1));
        totals[(m * N + n) * SUM_RUNS + i] = float_mul(halfway, power_of_two(exponent - (exponent >> 1)));
      }
    }
  }
}
