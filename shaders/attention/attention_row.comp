// Attention for one query a workgroup, as in a step of a language model, whose time goes into reading the cache.
// ACROSS neighbouring threads share a key, each with one quad of it and of its value, and so read whole lines.
// Each of the TEAM such groups takes STEP keys at a time, with an online softmax of its own.

shared float products[TEAM][STEP][ACROSS + 1];  // the spare word spreads the keys over the banks
shared float scores[TEAM][STEP];

void run(uint group) {
  uint head = group / QUERIES;
  uint query = group % QUERIES;
  uint quad = team_index();
  uint member = team_member();
  uint d = min(quad, DEPTH_QUADS - 1);
  vec4 q = load_q(head, query, d);

  State state;
  state.top = -3.402823466e38;
  state.sum = 0.0;
  state.values[0] = vec4(0.0);
  for (uint first = 0u; first < KEYS; first += STEP * TEAM) {
    vec4 values[STEP];
    [[unroll]] for (uint i = 0u; i < STEP; ++i) {
      uint key = min(first + i * TEAM + member, KEYS - 1);
      float product = dot(q, load_k(head, key, d));
      values[i] = load_v(head, key, min(quad, VALUE_QUADS - 1));
      products[member][i][quad] = quad < DEPTH_QUADS ? product : 0.0;
    }
    barrier();
    for (uint i = quad; i < STEP; i += ACROSS) {
      uint key = first + i * TEAM + member;
      float product = 0.0;
      [[unroll]] for (uint j = 0u; j < DEPTH_QUADS; ++j) product += products[member][i][j];
      float score = masked(vec4(product * SCALE), head, query, min(key, KEYS - 1)).x;
      scores[member][i] = key < KEYS ? score : uintBitsToFloat(0xff800000u);
    }
    barrier();
    vec4 own[STEP];
    float before = state.top;
    float undefined = 0.0;
    [[unroll]] for (uint i = 0u; i < STEP; ++i) {
      own[i] = vec4(scores[member][i]);
#if MODE == ZERO_IF_UNDEFINED
      undefined += hide_undefined(own[i]);
#endif
      state.top = max(state.top, own[i].x);
    }
    float fade = fade_below(before, state.top);
    state.sum = state.sum * fade + undefined;
    state.values[0] *= fade;
    [[unroll]] for (uint i = 0u; i < STEP; ++i) {
      float weight = fade_below(own[i].x, state.top);
      state.sum += weight;
      if (first + i * TEAM + member < KEYS) state.values[0] += weight * values[i];
    }
  }
  state = team_total(state);
  if (member == 0u && quad < VALUE_QUADS) {
    finish(weighted_mean(state.values[0], state.sum), fetch(head, query, quad), head, query, quad);
  }
}
