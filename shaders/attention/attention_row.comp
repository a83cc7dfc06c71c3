// Attention for a few queries, as in a step of a language model, whose time goes into reading the cache. A workgroup
// takes SHARERS rows that have the same keys: queries of one head, or heads of one group. ACROSS neighbouring
// threads share a key, each with one quad of it and of its value, and so read whole lines. Each of the TEAM such
// groups takes STEP keys at a time, with an online softmax of its own.
//
// With several PARTS, a workgroup takes PART_KEYS keys, and a second round combines their states.

const uint ACROSS = THREADS / TEAM;
const uint ITEMS = SHARERS * STEP;
const uint OWN_ITEMS = (ITEMS + ACROSS - 1) / ACROSS;  // whose scores a thread completes

shared float products[TEAM][ITEMS][ACROSS + 1];  // the spare word spreads the keys over the banks
shared float scores[TEAM][ITEMS];

shared float tops[SHARERS][TEAM];
shared float sums[SHARERS][TEAM];
shared vec4 totals[SHARERS][TEAM][ACROSS];

State states[SHARERS];

uint team_index() { return gl_LocalInvocationID.x % ACROSS; }
uint team_member() { return gl_LocalInvocationID.x / ACROSS; }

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
    // All the loads start before any is used.
    vec4 keys[STEP];
    vec4 values[STEP];
    Masks masks[OWN_ITEMS];
    [[unroll]] for (uint i = 0u; i < STEP; ++i) {
      uint key = min(first + i * TEAM, KEYS - 1);
      keys[i] = load_k(first_row / QUERIES, key, d);
      values[i] = load_v(first_row / QUERIES, key, min(quad, VALUE_QUADS - 1));
    }
    [[unroll]] for (uint i = 0u; i < OWN_ITEMS; ++i) {
      uint item = min(i * ACROSS + quad, ITEMS - 1);
      uint row = first_row + item / STEP;
      masks[i] = load_masks(row / QUERIES, row % QUERIES, min(first + item % STEP * TEAM, KEYS - 1));
    }
    [[unroll]] for (uint item = 0u; item < ITEMS; ++item) products[member][item][quad] = dot(q[item / STEP], keys[item % STEP]);
    barrier();
    [[unroll]] for (uint i = 0u; i < OWN_ITEMS; ++i) {
      uint item = i * ACROSS + quad;
      if (item >= ITEMS) continue;
      float product = 0.0;
      [[unroll]] for (uint j = 0u; j < DEPTH_QUADS; ++j) product += products[member][item][j];
      float score = with_masks(vec4(product * SCALE), masks[i]).x;
      scores[member][item] = first + item % STEP * TEAM < KEYS ? score : uintBitsToFloat(0xff800000u);
    }
    barrier();
    [[unroll]] for (uint s = 0u; s < SHARERS; ++s) weigh(s, values, first);
  }
}

uint place_of(uint row, uint part) { return 2u * ((row * PARTS + part) * ACROSS + team_index()); }

#if PARTS > 1
void combine_parts(uint row) {
  const uint AT_ONCE = min((PARTS + TEAM - 1) / TEAM, 8);
  for (uint first = team_member(); first < PARTS && team_index() < VALUE_QUADS; first += AT_ONCE * TEAM) {
    State parts[AT_ONCE];
    [[unroll]] for (uint i = 0u; i < AT_ONCE; ++i) {
      uint place = place_of(row, min(first + i * TEAM, PARTS - 1));
      vec2 weights = uintBitsToFloat(SCRATCH(place).xy);
      parts[i] = State(weights.x, weights.y, vec4[](uintBitsToFloat(SCRATCH(place + 1u))));
    }
    [[unroll]] for (uint i = 0u; i < AT_ONCE; ++i) {
      if (first + i * TEAM < PARTS) states[0] = combine(states[0], parts[i]);
    }
  }
}
#endif

float top_of(uint sharer) {
  float top = tops[sharer][0];
  [[unroll]] for (uint i = 1u; i < TEAM; ++i) top = max(top, tops[sharer][i]);
  return top;
}

// Brings the states of so many sharers to their team's top, so that they need only be added.
void share_states(uint count) {
  uint member = team_member();
  [[unroll]] for (uint s = 0u; s < SHARERS; ++s) {
    if (s < count && team_index() == 0u) tops[s][member] = states[s].top;
  }
  barrier();
  [[unroll]] for (uint s = 0u; s < SHARERS; ++s) {
    if (s >= count) break;
    float fade = fade_below(states[s].top, top_of(s));
    if (team_index() == 0u) sums[s][member] = states[s].sum * fade;
    totals[s][member][team_index()] = states[s].values[0] * fade;
  }
  barrier();
}

void run(uint group) {
  uint quad = team_index();
  bool combines = PARTS > 1 && this_round == 1u;
  // Neighbouring workgroups take the same keys, which they may share too.
  uint first_row = combines ? group : group % (ROWS / SHARERS) * SHARERS;
  uint part = group / (ROWS / SHARERS);
  uint count = combines ? 1u : SHARERS;
  [[unroll]] for (uint s = 0u; s < SHARERS; ++s) states[s] = State(-3.402823466e38, 0.0, vec4[](vec4(0.0)));
  if (!combines) attend(first_row, part * PART_KEYS);
#if PARTS > 1
  if (combines) combine_parts(first_row);
#endif
  share_states(count);
  [[dont_unroll]] for (uint s = team_member(); s < count && quad < VALUE_QUADS; s += TEAM) {
    float sum = 0.0;
    vec4 total = vec4(0.0);
    [[unroll]] for (uint i = 0u; i < TEAM; ++i) {
      sum += sums[s][i];
      total += totals[s][i][quad];
    }
    uint row = first_row + s;
    if (PARTS > 1 && !combines) {
      SCRATCH(place_of(row, part)) = floatBitsToUint(vec4(top_of(s), sum, 0.0, 0.0));
      SCRATCH(place_of(row, part) + 1u) = floatBitsToUint(total);
    } else {
      finish(weighted_mean(total, sum), fetch(row / QUERIES, row % QUERIES, quad), row / QUERIES, row % QUERIES, quad);
    }
  }
}
