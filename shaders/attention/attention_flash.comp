// Attention with an online softmax on cooperative matrices, whose scores never leave the lanes. A subgroup takes
// TILE_ROWS queries of one head, and CHUNK keys at a time. A workgroup is DOWN such tiles, times SPLIT subgroups
// that share out the keys of each.
//
// Keys and values pass through shared memory, in the order that gives each lane whole quads of scores and of
// results. load_q gives a quad of halves, and load_k and load_v eight. All are zero past their ends.

const uint M = TILE_ROWS / X_ROWS;
const uint DEPTH_FRAGMENTS = DEPTH_BLOCKS * 16 / FRAGMENT_K;
const uint SCORE_FRAGMENTS = CHUNK / W_COLUMNS;
const uint WEIGHT_FRAGMENTS = CHUNK / FRAGMENT_K;
const uint VALUE_FRAGMENTS = VALUE_BLOCKS * 16 / W_COLUMNS;
const uint SCORE_QUADS = SCORE_FRAGMENTS * SUM_RUNS;  // of a lane, for each of M, as is
const uint RESULT_QUADS = VALUE_FRAGMENTS * SUM_RUNS;
const uint GROUPS_DOWN = (QUERIES + DOWN * TILE_ROWS - 1) / (DOWN * TILE_ROWS);
const uint STAGE_KEYS = SPLIT * CHUNK;
const uint STAGES = (KEYS + STAGE_KEYS - 1) / STAGE_KEYS;
const uint KEY_TURNS = (STAGE_KEYS * DEPTH_BLOCKS + THREADS - 1) / THREADS;
const uint VALUE_TURNS = (STAGE_KEYS * VALUE_BLOCKS + THREADS - 1) / THREADS;

// The spare word of each row spreads a fragment's rows over the banks.
const uint KEY_PITCH = 2 * DEPTH_BLOCKS + 1;
const uint VALUE_PITCH = 2 * VALUE_BLOCKS + 1;
const uint VALUES_START = STAGE_KEYS * KEY_PITCH;
const uint STAGE_WORDS = STAGE_KEYS * (KEY_PITCH + VALUE_PITCH);
shared uvec4 words[WORDS];
uint staged;  // where the stage starts, in one of BUFFERS

#if THROUGH_SHARED
// For a device whose lanes hold the sums otherwise than the activations.
shared uvec2 weight_quads[DOWN * SPLIT][X_ROWS][CHUNK / 4 + 1];
#endif

uint head, first_query, part, thread;
uvec4 next_keys[KEY_TURNS][2];
uvec4 next_values[VALUE_TURNS][2];
FragmentX q[M][DEPTH_FRAGMENTS];
FragmentSum results[M][VALUE_FRAGMENTS];
vec4 scores[M][SCORE_QUADS];
float tops[M][HELD_ROWS];
float sums[M][HELD_ROWS];  // of this lane's weights

vec4 weights_below(vec4 score, float top) { return exp2(float_mul(float_sub(score, vec4(top)), vec4(LATE_FACTOR))); }

void start_loads(uint stage) {
  [[unroll]] for (uint turn = 0u; turn < KEY_TURNS; ++turn) {
    uint item = turn * THREADS + thread;
    uint key = stage * STAGE_KEYS + in_order(SUM_ORDER, item % STAGE_KEYS);
    uint block = min(item / STAGE_KEYS, DEPTH_BLOCKS - 1);
    [[unroll]] for (uint i = 0u; i < 2u; ++i) next_keys[turn][i] = load_k(head, key, 2u * block + i);
  }
  [[unroll]] for (uint turn = 0u; turn < VALUE_TURNS; ++turn) {
    uint item = turn * THREADS + thread;
    uint key = stage * STAGE_KEYS + in_order(X_ORDER, item % STAGE_KEYS);
    uint block = min(item / STAGE_KEYS, VALUE_BLOCKS - 1);
    [[unroll]] for (uint i = 0u; i < 2u; ++i) next_values[turn][i] = load_v(head, key, 2u * block + i);
  }
}

void share_block(uint start, uvec4 block[2], const uvec2 order) {
  uvec4 ordered[2];
  [[unroll]] for (uint i = 0u; i < 8u; ++i) {
    uint low = in_order(order, 2u * i);
    uint high = in_order(order, 2u * i + 1u);
    uint word = block[low / 8u][low / 2u % 4u];
    if (low % 2u == 1u || high != low + 1u) {
      word = ((word >> low % 2u * 16u) & 0xffffu) | ((block[high / 8u][high / 2u % 4u] >> high % 2u * 16u) << 16u);
    }
    ordered[i / 4u][i % 4u] = word;
  }
  words[start] = ordered[0];
  words[start + 1u] = ordered[1];
}

// All threads must call it.
void share_loaded(uint stage) {
  staged = stage % BUFFERS * STAGE_WORDS;
  [[unroll]] for (uint turn = 0u; turn < KEY_TURNS; ++turn) {
    uint item = turn * THREADS + thread;
    uint start = staged + item % STAGE_KEYS * KEY_PITCH + item / STAGE_KEYS * 2u;
    if (STAGE_KEYS * DEPTH_BLOCKS % THREADS == 0 || item < STAGE_KEYS * DEPTH_BLOCKS) share_block(start, next_keys[turn], X_ORDER);
  }
  [[unroll]] for (uint turn = 0u; turn < VALUE_TURNS; ++turn) {
    uint item = turn * THREADS + thread;
    uint start = staged + VALUES_START + item % STAGE_KEYS * VALUE_PITCH + item / STAGE_KEYS * 2u;
    if (STAGE_KEYS * VALUE_BLOCKS % THREADS == 0 || item < STAGE_KEYS * VALUE_BLOCKS) share_block(start, next_values[turn], SUM_ORDER);
  }
  barrier();
}

// Quad number `at` of this lane, among those of one row of fragments.
uint quad_at(uint at) { return at / SUM_RUNS * (W_COLUMNS / 4) + SUM_PLACE(at % SUM_RUNS); }
uint query_at(uint m, uint at) { return first_query + m * X_ROWS + SUM_ROW(at % SUM_RUNS); }

// `keys` is how many the stage has. No part works on a block of 16 that lies past them for the first.
bool is_needed(uint key, const uint keys) { return key / 16u * 16u < keys; }
bool has_quad(uint at, const uint keys) { return is_needed(at / SUM_RUNS * W_COLUMNS, keys); }

void find_scores(uint first_key, const uint keys) {
  [[unroll]] for (uint n = 0u; n < SCORE_FRAGMENTS; ++n) {
    if (!is_needed(n * W_COLUMNS, keys)) continue;
    FragmentSum products[M];
    [[unroll]] for (uint m = 0u; m < M; ++m) products[m] = FragmentSum(0.0);
    [[unroll]] for (uint k = 0u; k < DEPTH_FRAGMENTS; ++k) {
      FragmentW fragment;
      uint start = staged + (part * CHUNK + n * W_COLUMNS) * KEY_PITCH + k * FRAGMENT_K / 8;
      coopMatLoad(fragment, words, start, KEY_PITCH, TRANSPOSED == 1 ? ROW_MAJOR : COLUMN_MAJOR);
      [[unroll]] for (uint m = 0u; m < M; ++m) products[m] = MULTIPLY(q[m][k], fragment, products[m]);
    }
    [[unroll]] for (uint m = 0u; m < M; ++m) {
      [[unroll]] for (uint i = 0u; i < SUM_RUNS; ++i) {
        uint at = n * SUM_RUNS + i;
        uint quad = min(first_key / 4u + quad_at(at), (KEYS - 1) / 4);
        scores[m][at] = masked(quad_of_sums(products[m], i) * EARLY_FACTOR, head, min(query_at(m, at), QUERIES - 1), quad);
      }
    }
  }
  [[unroll]] for (uint at = 0u; at < SCORE_QUADS; ++at) {
    if (has_quad(at, keys) && (SPLIT - 1) * CHUNK + (at / SUM_RUNS + 1u) * W_COLUMNS > keys) {
      bvec4 real = lessThan(first_key + 4u * quad_at(at) + uvec4(0, 1, 2, 3), uvec4(KEYS));
      [[unroll]] for (uint m = 0u; m < M; ++m) scores[m][at] = mix(vec4(uintBitsToFloat(0xff800000u)), scores[m][at], real);
    }
  }
}

// Turns the scores into weights, and fades what came before.
void find_weights(uint m, const uint keys) {
  float top[HELD_ROWS] = tops[m];
  [[unroll]] for (uint at = 0u; at < SCORE_QUADS; ++at) {
    if (!has_quad(at, keys)) continue;
#if MODE == ZERO_IF_UNDEFINED
    sums[m][SUM_SLOT(at % SUM_RUNS)] += hide_undefined(scores[m][at]);
#endif
    top[SUM_SLOT(at % SUM_RUNS)] = max(top[SUM_SLOT(at % SUM_RUNS)], greatest_of(scores[m][at]));
  }
  float fades[HELD_ROWS];
  [[unroll]] for (uint slot = 0u; slot < HELD_ROWS; ++slot) {
    top[slot] = greatest_among(top[slot], SUM_PEERS);
    fades[slot] = weights_below(vec4(tops[m][slot]), top[slot]).x;
    sums[m][slot] *= fades[slot];
  }
  tops[m] = top;
  [[unroll]] for (uint n = 0u; n < VALUE_FRAGMENTS; ++n) {
    [[unroll]] for (uint i = 0u; i < 4 * SUM_RUNS; ++i) results[m][n][SUM_ELEMENTS[i]] *= fades[SUM_SLOT(i / 4)];
  }
  [[unroll]] for (uint at = 0u; at < SCORE_QUADS; ++at) {
    if (!has_quad(at, keys)) continue;
    vec4 weight = weights_below(scores[m][at], top[SUM_SLOT(at % SUM_RUNS)]);
    sums[m][SUM_SLOT(at % SUM_RUNS)] += (weight.x + weight.y) + (weight.z + weight.w);
    scores[m][at] = weight;
  }
}

void weigh_values(const uint keys) {
  FragmentX weights[M][WEIGHT_FRAGMENTS];
  [[unroll]] for (uint m = 0u; m < M; ++m) {
#if THROUGH_SHARED
    subgroupBarrier();
    [[unroll]] for (uint at = 0u; at < SCORE_QUADS; ++at) {
      if (has_quad(at, keys)) weight_quads[gl_SubgroupID][SUM_ROW(at % SUM_RUNS)][quad_at(at)] = pack_half4(scores[m][at]);
    }
    subgroupBarrier();
#endif
    [[unroll]] for (uint k = 0u; k < WEIGHT_FRAGMENTS; ++k) {
      if (!is_needed(k * FRAGMENT_K, keys)) continue;
      [[unroll]] for (uint i = 0u; i < X_RUNS; ++i) {
#if THROUGH_SHARED
        uvec2 quad = weight_quads[gl_SubgroupID][X_ROW(i)][k * FRAGMENT_K / 16 * 4 + x_quad(k, i)];
#else
        uvec2 quad = pack_half4(scores[m][k * SUM_RUNS + i]);
#endif
        put_run(weights[m][k], i, halves_of(quad));
      }
    }
  }
  [[unroll]] for (uint k = 0u; k < WEIGHT_FRAGMENTS; ++k) {
    if (!is_needed(k * FRAGMENT_K, keys)) continue;
    [[unroll]] for (uint n = 0u; n < VALUE_FRAGMENTS; ++n) {
      FragmentW values;
      uint start = staged + VALUES_START + (part * CHUNK + k * FRAGMENT_K) * VALUE_PITCH + n * W_COLUMNS / 8;
      coopMatLoad(values, words, start, VALUE_PITCH, TRANSPOSED == 1 ? COLUMN_MAJOR : ROW_MAJOR);
      [[unroll]] for (uint m = 0u; m < M; ++m) results[m][n] = MULTIPLY(weights[m][k], values, results[m][n]);
    }
  }
}

void attend(uint stage, const uint keys) {
  staged = stage % BUFFERS * STAGE_WORDS;
  find_scores(stage * STAGE_KEYS + part * CHUNK, keys);
  [[unroll]] for (uint m = 0u; m < M; ++m) find_weights(m, keys);
  weigh_values(keys);
}

void finish_quad(uint m, uint at, vec4 total, float sum) {
  uint query = query_at(m, at);
  uint quad = quad_at(at);
  if (query < QUERIES && quad < VALUE_QUADS) finish(weighted_mean(total, sum), fetch(head, query, quad), head, query, quad);
}

uint shared_at(uint of_part, uint item) {
  return ((gl_SubgroupID % DOWN * SPLIT + of_part) * (RESULT_QUADS + HELD_ROWS) + item) * SUBGROUP + lane;
}

// With a split, the parts meet in shared memory, and each finishes some of the quads.
void finish_rows(uint m, vec4 totals[RESULT_QUADS]) {
  [[unroll]] for (uint slot = 0u; slot < HELD_ROWS; ++slot) sums[m][slot] = sum_among(sums[m][slot], SUM_PEERS);
#if SPLIT == 1
  [[unroll]] for (uint at = 0u; at < RESULT_QUADS; ++at) finish_quad(m, at, totals[at], sums[m][SUM_SLOT(at % SUM_RUNS)]);
#else
  barrier();
  [[unroll]] for (uint at = 0u; at < RESULT_QUADS; ++at) words[shared_at(part, at)] = floatBitsToUint(totals[at]);
  [[unroll]] for (uint slot = 0u; slot < HELD_ROWS; ++slot) {
    words[shared_at(part, RESULT_QUADS + slot)] = floatBitsToUint(vec4(tops[m][slot], sums[m][slot], 0.0, 0.0));
  }
  barrier();
  for (uint at = part; at < RESULT_QUADS; at += SPLIT) {
    vec2 states[SPLIT];
    [[unroll]] for (uint p = 0u; p < SPLIT; ++p) states[p] = uintBitsToFloat(words[shared_at(p, RESULT_QUADS + SUM_SLOT(at % SUM_RUNS))].xy);
    float top = states[0].x;
    [[unroll]] for (uint p = 1u; p < SPLIT; ++p) top = max(top, states[p].x);
    vec4 total = vec4(0.0);
    float sum = 0.0;
    [[unroll]] for (uint p = 0u; p < SPLIT; ++p) {
      float fade = weights_below(vec4(states[p].x), top).x;
      total += fade * uintBitsToFloat(words[shared_at(p, at)]);
      sum += fade * states[p].y;
    }
    finish_quad(m, at, total, sum);
  }
#endif
}

void run(uint group) {
  head = group / GROUPS_DOWN;
  first_query = (group % GROUPS_DOWN * DOWN + gl_SubgroupID % DOWN) * TILE_ROWS;
  part = SPLIT == 1 ? 0u : gl_SubgroupID / DOWN;
  thread = gl_SubgroupID * SUBGROUP + lane;
  start_loads(0u);
  [[unroll]] for (uint m = 0u; m < M; ++m) {
    [[unroll]] for (uint k = 0u; k < DEPTH_FRAGMENTS; ++k) {
      [[unroll]] for (uint i = 0u; i < X_RUNS; ++i) {
        uint query = min(first_query + m * X_ROWS + X_ROW(i), QUERIES - 1);
        put_run(q[m][k], i, halves_of(load_q(head, query, k * FRAGMENT_K / 16 * 4 + x_quad(k, i))));
      }
    }
    [[unroll]] for (uint n = 0u; n < VALUE_FRAGMENTS; ++n) results[m][n] = FragmentSum(0.0);
    [[unroll]] for (uint slot = 0u; slot < HELD_ROWS; ++slot) {
      tops[m][slot] = -3.402823466e38;
      sums[m][slot] = 0.0;
    }
  }
  share_loaded(0u);
  // The last stage has code of its own, since it loads nothing and may have keys missing. No load passes from one
  // turn to the next, since the compiler would copy its registers.
  [[dont_unroll]] for (uint stage = 0u; stage + 1u < STAGES; ++stage) {
    start_loads(stage + 1u);
    attend(stage, STAGE_KEYS);
    if (BUFFERS == 1) barrier();
    share_loaded(stage + 1u);
  }
  attend(STAGES - 1, KEYS - (STAGES - 1) * STAGE_KEYS);
  vec4 totals[M][RESULT_QUADS];
  [[unroll]] for (uint m = 0u; m < M; ++m) {
    [[unroll]] for (uint n = 0u; n < VALUE_FRAGMENTS; ++n) {
      [[unroll]] for (uint i = 0u; i < SUM_RUNS; ++i) totals[m][n * SUM_RUNS + i] = quad_of_sums(results[m][n], i);
    }
  }
  [[unroll]] for (uint m = 0u; m < M; ++m) finish_rows(m, totals[m]);
}
