// Attention for a few queries, as in a step of a language model, whose time goes into reading the cache. A workgroup
// takes SHARERS rows that have the same keys: queries of one head, or heads of one group. ACROSS neighbouring
// threads share a key, each with one quad of it and of its value, and so read whole lines. Each of the TEAM such
// groups takes STEP keys at a time, with an online softmax of its own.
//
// With several PARTS, a workgroup takes PART_KEYS keys, and a second round combines their states.

const uint ITEMS = SHARERS * STEP;

shared float products[TEAM][ITEMS][ACROSS + 1];  // the spare word spreads the keys over the banks
shared float scores[TEAM][ITEMS];

State states[SHARERS];

void weigh(uint sharer, vec4 values[STEP], uint first_key) {
  State state = states[sharer];
  vec4 own[STEP];
  float undefined = 0.0;
  [[unroll]] for (uint i = 0u; i < STEP; ++i) {
    own[i] = vec4(scores[team_member()][sharer * STEP + i]);
#if MODE == ZERO_IF_UNDEFINED
    undefined += hide_undefined(own[i]);
#endif
    state.top = max(state.top, own[i].x);
  }
  float fade = fade_below(states[sharer].top, state.top);
  state.sum = state.sum * fade + undefined;
  state.values[0] *= fade;
  [[unroll]] for (uint i = 0u; i < STEP; ++i) {
    float weight = fade_below(own[i].x, state.top);
    state.sum += weight;
    if (first_key + i * TEAM < KEYS) state.values[0] += weight * values[i];
  }
  states[sharer] = state;
}

void attend(uint first_row, uint first_key) {
  uint quad = team_index();
  uint member = team_member();
  uint d = min(quad, DEPTH_QUADS - 1);
  vec4 q[SHARERS];
  [[unroll]] for (uint s = 0u; s < SHARERS; ++s) q[s] = load_q((first_row + s) / QUERIES, (first_row + s) % QUERIES, d);
  for (uint first = first_key + member; first < first_key + PART_KEYS; first += STEP * TEAM) {
    vec4 values[STEP];
    [[unroll]] for (uint i = 0u; i < STEP; ++i) {
      uint key = min(first + i * TEAM, KEYS - 1);
      vec4 k = load_k(first_row / QUERIES, key, d);
      values[i] = load_v(first_row / QUERIES, key, min(quad, VALUE_QUADS - 1));
      [[unroll]] for (uint s = 0u; s < SHARERS; ++s) products[member][s * STEP + i][quad] = dot(q[s], k);
    }
    barrier();
    for (uint item = quad; item < ITEMS; item += ACROSS) {
      uint key = first + item % STEP * TEAM;
      uint row = first_row + item / STEP;
      float product = 0.0;
      [[unroll]] for (uint j = 0u; j < DEPTH_QUADS; ++j) product += products[member][item][j];
      float score = masked(vec4(product * SCALE), row / QUERIES, row % QUERIES, min(key, KEYS - 1)).x;
      scores[member][item] = key < KEYS ? score : uintBitsToFloat(0xff800000u);
    }
    barrier();
    [[unroll]] for (uint s = 0u; s < SHARERS; ++s) weigh(s, values, first);
  }
}

uint place_of(uint row, uint part) { return 2u * ((row * PARTS + part) * ACROSS + team_index()); }

void run(uint group) {
  uint quad = team_index();
  bool combines = PARTS > 1 && this_round == 1u;
  // Neighbouring workgroups take the same keys, which they may share too.
  uint first_row = combines ? group : group % (ROWS / SHARERS) * SHARERS;
  uint part = group / (ROWS / SHARERS);
  [[unroll]] for (uint s = 0u; s < SHARERS; ++s) states[s] = State(-3.402823466e38, 0.0, vec4[](vec4(0.0)));
  if (!combines) attend(first_row, part * PART_KEYS);
#if PARTS > 1
  for (uint other = team_member(); combines && other < PARTS && quad < VALUE_QUADS; other += TEAM) {
    vec4 weights = uintBitsToFloat(SCRATCH(place_of(first_row, other)));
    states[0] = combine(states[0], State(weights.x, weights.y, vec4[](uintBitsToFloat(SCRATCH(place_of(first_row, other) + 1u)))));
  }
#endif
  [[unroll]] for (uint s = 0u; s < SHARERS; ++s) {
    if (s > 0u && combines) break;
    if (s > 0u) barrier();
    State state = team_total(states[s]);
    uint row = first_row + s;
    if (team_member() > 0u || quad >= VALUE_QUADS) continue;
    if (PARTS > 1 && !combines) {
      SCRATCH(place_of(row, part)) = floatBitsToUint(vec4(state.top, state.sum, 0.0, 0.0));
      SCRATCH(place_of(row, part) + 1u) = floatBitsToUint(state.values[0]);
    } else {
      finish(weighted_mean(state.values[0], state.sum), fetch(row / QUERIES, row % QUERIES, quad), row / QUERIES, row % QUERIES, quad);
    }
  }
}
