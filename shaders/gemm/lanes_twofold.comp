// As lanes_direct.comp, in the numbers of twofold.comp. Each line has a factor of its own, so a second attempt settles all.

vec4 next_x[M][X_RUNS];
vec4 next_factors[X_RUNS];
Weights next_w[N];
FragmentSum sums[M][N];
float factors[M][X_HELD_ROWS];
float tops[M][X_HELD_ROWS];
shared int row_exponents[THREADS / SUBGROUP][TILE_ROWS];  // since other lanes may hold the sums

void start_loads(Tile tile, uint step, uint k) {
  [[unroll]] for (uint i = 0u; i < X_RUNS; ++i) {
    next_factors[i] = load_depth_factors(tile.batch, step * STEP_BLOCKS + k * FRAGMENT_K / 16, x_quad(k, i));
    [[unroll]] for (uint m = 0u; m < M; ++m) next_x[m][i] = load_a(X_AT(tile, step, k, m, i));
  }
  [[unroll]] for (uint n = 0u; n < N; ++n) next_w[n] = load_weights(W_AT(tile, step, k, n));
}

void multiply(Tile tile, uint next_step, uint next_k) {
  FragmentX x_high[M];
  FragmentX x_low[M];
  [[unroll]] for (uint m = 0u; m < M; ++m) {
    [[unroll]] for (uint i = 0u; i < X_RUNS; ++i) {
      vec4 x = float_mul(next_x[m][i], next_factors[i]);
      tops[m][X_SLOT(i)] = max(tops[m][X_SLOT(i)], greatest_of(abs(x)));
      f16vec4 high, low;
      split(float_mul(x, vec4(factors[m][X_SLOT(i)])), high, low);
      put_run(x_high[m], i, high);
      put_run(x_low[m], i, low);
    }
  }
  Weights w[N] = next_w;
  start_loads(tile, next_step, next_k);
  [[unroll]] for (uint m = 0u; m < M; ++m) {
    [[unroll]] for (uint n = 0u; n < N; ++n) sums[m][n] += product_of(x_high[m], x_low[m], w[n]);
  }
}

void start_product(Tile tile, uint part) {
#if STAGES_ROW
  stage_row();
#endif
  start_loads(tile, part, 0u);
}

void guess_factors() {
  float top = 0.0;
  [[unroll]] for (uint m = 0u; m < M; ++m) {
    [[unroll]] for (uint i = 0u; i < X_RUNS; ++i) top = max(top, greatest_of(abs(next_x[m][i] * next_factors[i])));
  }
  float factor = guessed_factor(greatest_among(top, SUBGROUP - 1));
  [[unroll]] for (uint m = 0u; m < M; ++m) {
    [[unroll]] for (uint slot = 0u; slot < X_HELD_ROWS; ++slot) {
      tops[m][slot] = 0.0;
      factors[m][slot] = factor;
    }
  }
}

// Says whether they suited all the subgroup's rows, and finds those of the next attempt.
bool factors_held() {
  float faults = 0.0;
  [[unroll]] for (uint m = 0u; m < M; ++m) {
    [[unroll]] for (uint slot = 0u; slot < X_HELD_ROWS; ++slot) {
      float top = greatest_among(tops[m][slot], X_PEERS);
      if (top > 0.0 && !suits(factors[m][slot], top)) faults = 1.0;
      uint row = m * X_ROWS + X_ROW(slot * X_RUNS / X_HELD_ROWS);
      if ((lane & X_PEERS) == 0u) row_exponents[gl_SubgroupID][row] = exponent_of(factors[m][slot]);
      factors[m][slot] = factor_for(top, KNOWN_EXPONENT);
    }
  }
  return greatest_among(faults, SUBGROUP - 1) == 0.0;
}

// Sums every SPLIT-th step, beginning with number `part`.
void end_product(Tile tile, uint part) {
  guess_factors();
  [[dont_unroll]] for (uint attempt = 0u; attempt < 2u; ++attempt) {
    [[unroll]] for (uint m = 0u; m < M; ++m) {
      [[unroll]] for (uint n = 0u; n < N; ++n) sums[m][n] = FragmentSum(0.0);
    }
    [[dont_unroll]] for (uint step = part; step < STEPS; step += SPLIT) {
      // The last step loads the first again, for another attempt.
      uint next = step + SPLIT < STEPS ? step + SPLIT : part;
      [[unroll]] for (uint k = 0u; k < K; ++k) multiply(tile, k + 1u < K ? step : next, (k + 1u) % K);
    }
    if (factors_held()) break;
  }
  subgroupBarrier();
  [[unroll]] for (uint m = 0u; m < M; ++m) {
    [[unroll]] for (uint n = 0u; n < N; ++n) take_totals(m, n, sums[m][n]);
  }
  [[unroll]] for (uint at = 0u; at < TILE_QUADS; ++at) {
    unscale(tile, at, row_exponents[gl_SubgroupID][at / (N * SUM_RUNS) * X_ROWS + SUM_ROW(at % SUM_RUNS)]);
  }
}
