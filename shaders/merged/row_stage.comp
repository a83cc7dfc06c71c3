// A layer or RMS norm of one row, which each workgroup of the product after it computes for itself. load_norm
// gives a quad of the row, finish_norm applies all that follows the statistics, and STAGE converts to Staged.

shared Staged staged_row[STAGED_QUADS];
#if SHUFFLES
shared float row_partials[2][THREADS / SUBGROUP];

float row_mean(float mine, const uint turn) {
  mine = sum_among(mine, SUBGROUP - 1);
  if (lane == 0u) row_partials[turn][gl_SubgroupID] = mine;
  barrier();
  float total = 0.0;
  [[unroll]] for (uint at = 0u; at < THREADS / SUBGROUP; ++at) total += row_partials[turn][at];
  return total / float(4 * NORM_QUADS);
}
#else
shared float row_partials[THREADS + 16];

float row_mean(float mine, const uint turn) {
  uint thread = gl_LocalInvocationID.x;
  row_partials[thread] = mine;
  barrier();
  if (thread < 16u) {
    [[unroll]] for (uint at = 16u; at < THREADS; at += 16u) mine += at + thread < THREADS ? row_partials[at + thread] : 0.0;
    row_partials[THREADS + thread] = mine;
  }
  barrier();
  float total = 0.0;
  [[unroll]] for (uint at = 0u; at < min(THREADS, 16); ++at) total += row_partials[THREADS + at];
  return total / float(4 * NORM_QUADS);
}
#endif

// All threads must call it.
void stage_row() {
  const uint TURNS = (STAGED_QUADS + THREADS - 1) / THREADS;
  vec4 x[TURNS];
  Operands_norm operands[TURNS];
  vec4 total = vec4(0.0);
  [[unroll]] for (uint i = 0u; i < TURNS; ++i) {
    uint quad = i * THREADS + gl_LocalInvocationID.x;
    x[i] = load_norm(min(quad, NORM_QUADS - 1));
    operands[i] = fetch_norm(min(quad, NORM_QUADS - 1));
    if (quad < NORM_QUADS) total += x[i];
  }
  float mean = CENTRED == 1 ? row_mean(dot(total, vec4(1.0)), 0u) : 0.0;
  float squares = 0.0;
  [[unroll]] for (uint i = 0u; i < TURNS; ++i) {
    x[i] = float_sub(x[i], vec4(mean));
    if (i * THREADS + gl_LocalInvocationID.x < NORM_QUADS) squares += dot(x[i], x[i]);
  }
  float factor = inversesqrt(row_mean(squares, 1u) + EPSILON);
  [[unroll]] for (uint i = 0u; i < TURNS; ++i) {
    uint quad = i * THREADS + gl_LocalInvocationID.x;
    if (quad < STAGED_QUADS) staged_row[quad] = STAGE(quad < NORM_QUADS ? finish_norm(x[i] * factor, operands[i], quad) : vec4(0.0));
  }
  barrier();
}
