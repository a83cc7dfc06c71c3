// Two small matrix products, one after the other, as in squeeze-and-excite. A workgroup computes the whole
// hidden row, and then BESIDE quads of the result. In each product the threads of a column share K.

const uint GROUPS_BESIDE = (QUADS + BESIDE - 1) / BESIDE;
const uint FIRST_TEAM = min(THREADS / HIDDEN_QUADS, DEPTH_QUADS);
const uint FIRST_STEPS = (DEPTH_QUADS + FIRST_TEAM - 1) / FIRST_TEAM;
const uint TEAM = min(THREADS / BESIDE, HIDDEN_QUADS);
const uint STEPS = (HIDDEN_QUADS + TEAM - 1) / TEAM;

shared vec4 hidden[HIDDEN_QUADS];

void run(uint group) {
  uint thread = gl_LocalInvocationID.x;
  uint row = group / GROUPS_BESIDE;
  uint wanted = group % GROUPS_BESIDE * BESIDE + thread % BESIDE;
  uint quad = min(wanted, QUADS - 1);
  uint hidden_quad = thread % HIDDEN_QUADS;

  // All that does not wait for the hidden row is loaded first.
  Operands_before of_hidden = fetch_before(0u, row, hidden_quad);
  Operands operands = fetch(0u, row, quad);
  mat4 weights[STEPS];
  [[unroll]] for (uint i = 0u; i < STEPS; ++i) weights[i] = load_b(0u, quad, min(i * TEAM + thread / BESIDE, HIDDEN_QUADS - 1));

  vec4 sum = vec4(0.0);
  [[dont_unroll]] for (uint first = 0u; first < FIRST_STEPS; first += UNROLL) {
    [[unroll]] for (uint i = 0u; i < UNROLL; ++i) {
      uint k = (first + i) * FIRST_TEAM + thread / HIDDEN_QUADS;
      uint held = min(k, DEPTH_QUADS - 1);
      sum += mix(vec4(0.0), load_b_before(0u, hidden_quad, held) * load_a_before(0u, row, held), bvec4(k < DEPTH_QUADS));
    }
  }
  sum = column_total(sum, HIDDEN_QUADS, FIRST_TEAM);
  if (thread < HIDDEN_QUADS) {
    bvec4 real = lessThan(4u * thread + uvec4(0, 1, 2, 3), uvec4(HIDDEN));
    hidden[thread] = mix(vec4(0.0), finish_before(sum, of_hidden, 0u, row, thread), real);
  }
  barrier();

  sum = vec4(0.0);
  [[unroll]] for (uint i = 0u; i < STEPS; ++i) {
    uint k = i * TEAM + thread / BESIDE;
    if (k < HIDDEN_QUADS) sum += weights[i] * hidden[k];
  }
  sum = column_total(sum, BESIDE, TEAM);
  if (thread < BESIDE && wanted < QUADS) finish(sum, operands, 0u, row, quad);
}
