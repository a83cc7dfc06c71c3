// Softmax and the norms. Teams find the statistics of the LENGTH steps of one quad, then store each step.
// If FOLD_LANES, the lanes lie along a normalized axis and share their statistics. `real` tells the lanes that
// exist, and load_x gives zero for the others.

uint quad;
uint row;
// A short row stays in registers, and a long one is loaded for each pass.
#if KEEP
vec4 kept[STEPS];
Operands operands[STEPS];
#define X(i) kept[i]
#define OPERANDS(i) operands[i]
#define EACH_STEP [[unroll]] for (uint i = 0u; i < STEPS; ++i)
#else
#define X(i) load_x(quad, row, step_at(i))
#define OPERANDS(i) fetch(quad, row, step_at(i))
#define EACH_STEP for (uint i = 0u; i < STEPS; ++i)
#endif

#define STEPS_FOR(total) if (finds(total)) EACH_STEP

State row_total(State mine, uint number) {
  mine = parts_total(mine, number, PARTS);
#if FOLD_LANES
  mine = combine(mine, turn(mine));
  mine = combine(mine, turn(turn(mine)));
#endif
  return mine;
}

void run(uint group) {
  find_part(group);
  quad = min(quad_of(item), QUADS - 1);
  row = row_of(item);
#if KEEP
  EACH_STEP {
    kept[i] = load_x(quad, row, step_at(i));
    operands[i] = fetch(quad, row, min(step_at(i), LENGTH - 1));
  }
#endif

#if MODE == SOFTMAX || MODE == LOG_SOFTMAX
  State total = IDENTITY;
  STEPS_FOR(0u) total.top = mix(total.top, max(total.top, X(i)), real(step_at(i)));
  // No lane may work with the lowest float as a constant: NVIDIA's compiler folds that to NaN.
#if FOLD_LANES
  total.top = vec4(max(max(total.top.x, total.top.y), max(total.top.z, total.top.w)));
#endif
  STEPS_FOR(0u) {
    bvec4 counts = real(step_at(i));
    total.sum += mix(vec4(0.0), exp_below(mix(total.top, X(i), counts), total.top), counts);
  }
  total = row_total(total, 0u);
  if (!knows(0u)) return;
#else
  // The mean comes first: the squares of large values would lose a small variance.
  vec4 mean = vec4(0.0);
  if (MODE == LAYER_NORM) {
    STEPS_FOR(0u) mean += X(i);
    mean = row_total(mean, 0u) / float(COUNT);
    if (!knows(0u)) return;
    if (TEAM > 1) barrier();
  }
  const uint LAST = MODE == LAYER_NORM ? 1u : 0u;
  vec4 squares = vec4(0.0);
  STEPS_FOR(LAST) {
    vec4 centred = mix(vec4(0.0), float_sub(X(i), mean), real(step_at(i)));
    squares = fma(centred, centred, squares);
  }
  vec4 scale = INVERSE_DEVIATION(row_total(squares, LAST) / float(COUNT), EPSILON);
  if (!knows(LAST)) return;
#endif

  if (quad_of(item) >= QUADS) return;
  EACH_STEP {
    // A needless branch would keep each step's loads waiting for the step before.
    if (STEPS * TEAM * PARTS > LENGTH && step_at(i) >= LENGTH) continue;
#if MODE == SOFTMAX
    vec4 value = SHARE(X(i), total.top, total.sum);
#elif MODE == LOG_SOFTMAX
    vec4 value = float_sub(X(i), total.top) - float_log(total.sum);
#else
    vec4 value = float_sub(X(i), mean) * scale;
#endif
    finish(value, OPERANDS(i), quad, row, step_at(i));
  }
}
