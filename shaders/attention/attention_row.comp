// Attention for one query a workgroup, as in a step of a language model, whose time goes into reading the cache.
// ACROSS neighbouring threads share a key, each with one quad of it and of its value, and so read whole lines.
// Each of the TEAM such groups takes STEP keys at a time, with an online softmax of its own. With several PARTS, a
// workgroup takes PART_KEYS keys, and a second round combines their states.

shared float products[TEAM][STEP][ACROSS + 1];  // the spare word spreads the keys over the banks
shared float scores[TEAM][STEP];

State attend(State state, uint head, uint query, uint first_key) {
  uint quad = team_index();
  uint member = team_member();
  uint d = min(quad, DEPTH_QUADS - 1);
  vec4 q = load_q(head, query, d);

  for (uint first = first_key; first < first_key + PART_KEYS; first += STEP * TEAM) {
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
  return state;
}

uint place_of(uint row, uint part) { return 2u * ((row * PARTS + part) * ACROSS + team_index()); }

void run(uint group) {
  // Neighbouring workgroups take the same keys, which grouped heads share.
  uint row = group % ROWS;
  uint head = row / QUERIES;
  uint query = row % QUERIES;
  uint quad = team_index();
  State state = State(-3.402823466e38, 0.0, vec4[](vec4(0.0)));
  if (PARTS == 1 || this_round == 0u) {
    state = attend(state, head, query, group / ROWS * PART_KEYS);
  } else {
    for (uint part = team_member(); part < PARTS && quad < VALUE_QUADS; part += TEAM) {
      vec4 weights = uintBitsToFloat(SCRATCH(place_of(row, part)));
      state = combine(state, State(weights.x, weights.y, vec4[](uintBitsToFloat(SCRATCH(place_of(row, part) + 1u)))));
    }
  }
  state = team_total(state);
  if (team_member() > 0u || quad >= VALUE_QUADS) return;
  if (PARTS > 1 && this_round == 0u) {
    SCRATCH(place_of(row, group / ROWS)) = floatBitsToUint(vec4(state.top, state.sum, 0.0, 0.0));
    SCRATCH(place_of(row, group / ROWS) + 1u) = floatBitsToUint(state.values[0]);
  } else {
    finish(weighted_mean(state.values[0], state.sum), fetch(head, query, quad), head, query, quad);
  }
}
