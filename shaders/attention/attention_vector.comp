// Attention with an online softmax, in vector code. A team takes one query and a slice of the values' width,
// and each member every TEAM-th key. Neighbouring threads have neighbouring queries, and so load the same keys.

const uint SLICES = (VALUE_QUADS + SLICE_QUADS - 1) / SLICE_QUADS;
const uint GROUPS_DOWN = (QUERIES + ACROSS - 1) / ACROSS;

void run(uint group) {
  uint head = group / (GROUPS_DOWN * SLICES);
  uint first_quad = group / GROUPS_DOWN % SLICES * SLICE_QUADS;
  uint wanted = group % GROUPS_DOWN * ACROSS + team_index();
  uint query = min(wanted, QUERIES - 1);

  vec4 q[DEPTH_QUADS];
  UNROLL for (uint d = 0u; d < DEPTH_QUADS; ++d) q[d] = load_q(head, query, d);
  State state;
  state.top = -3.402823466e38;
  state.sum = 0.0;
  [[unroll]] for (uint i = 0u; i < SLICE_QUADS; ++i) state.values[i] = vec4(0.0);

  for (uint key = team_member(); key < KEYS; key += TEAM) {
    vec4 products = vec4(0.0);
    UNROLL for (uint d = 0u; d < DEPTH_QUADS; ++d) products = fma(q[d], load_k(head, key, d), products);
    vec4 scores = masked(vec4(dot(products, vec4(1.0)) * SCALE), head, query, key);
#if MODE == ZERO_IF_UNDEFINED
    state.sum += hide_undefined(scores);
#endif
    float score = scores.x;
    float top = max(state.top, score);
    float fade = fade_below(state.top, top);
    float weight = fade_below(score, top);
    state.top = top;
    state.sum = state.sum * fade + weight;
    [[unroll]] for (uint i = 0u; i < SLICE_QUADS; ++i) {
      state.values[i] = state.values[i] * fade + weight * load_v(head, key, min(first_quad + i, VALUE_QUADS - 1));
    }
  }
  state = team_total(state);

  [[unroll]] for (uint i = 0u; i < SLICE_QUADS; ++i) {
    uint quad = first_quad + i;
    if (team_member() == i % TEAM && wanted < QUERIES && quad < VALUE_QUADS) {
      finish(weighted_mean(state.values[i], state.sum), fetch(head, query, quad), head, query, quad);
    }
  }
}
