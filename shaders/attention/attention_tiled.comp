// Attention with an online softmax, in vector code through shared memory. ACROSS neighbouring threads take
// TILE_ROWS queries together: first a quad of keys each, and then every ACROSS-th quad of the values.

const uint DOWN = THREADS / ACROSS;
const uint GROUP_ROWS = DOWN * TILE_ROWS;
const uint GROUPS_DOWN = (QUERIES + GROUP_ROWS - 1) / GROUP_ROWS;
const uint CHUNK = 4 * ACROSS;
const uint SLICES = (VALUE_QUADS + ACROSS - 1) / ACROSS;
const uint WIDEST = max(DEPTH_QUADS, VALUE_QUADS);
const uint TURNS = (CHUNK * WIDEST + THREADS - 1) / THREADS;

// The spare words keep neighbours in different banks.
const uint PITCH = WIDEST + 1 - WIDEST % 2;
shared vec4 queries[GROUP_ROWS][DEPTH_QUADS + 1];
shared vec4 staged[CHUNK][PITCH];  // the keys, and then the values
shared vec4 weights[GROUP_ROWS][ACROSS + 1];
shared float partials[GROUP_ROWS][ACROSS + 1];

#define thread gl_LocalInvocationID.x

uint head;
vec4 next[TURNS];

// Row j * ACROSS + m of `staged` is key j of member m.
uint key_at(uint row) { return row % ACROSS * 4u + row / ACROSS; }

mat4 staged_block(uint member, uint quad) {
  return mat4(staged[member][quad], staged[ACROSS + member][quad], staged[2 * ACROSS + member][quad], staged[3 * ACROSS + member][quad]);
}

void start_loads(uint first_key, const bool of_values) {
  [[unroll]] for (uint turn = 0u; turn < TURNS; ++turn) {
    uint item = turn * THREADS + thread;
    uint key = first_key + key_at(item / WIDEST % CHUNK);
    next[turn] = of_values ? load_v(head, min(key, KEYS - 1), min(item % WIDEST, VALUE_QUADS - 1))
                           : load_k(head, min(key, KEYS - 1), min(item % WIDEST, DEPTH_QUADS - 1));
    if (KEYS % CHUNK != 0 && of_values && key >= KEYS) next[turn] = vec4(0.0);
  }
}

void share_loaded() {
  [[unroll]] for (uint turn = 0u; turn < TURNS; ++turn) {
    uint item = turn * THREADS + thread;
    if (item < CHUNK * WIDEST) staged[item / WIDEST][item % WIDEST] = next[turn];
  }
}

void run(uint group) {
  head = group / GROUPS_DOWN;
  uint first_query = group % GROUPS_DOWN * GROUP_ROWS;
  uint member = thread % ACROSS;
  uint first_row = thread / ACROSS;
  start_loads(0u, false);
  for (uint item = thread; item < GROUP_ROWS * DEPTH_QUADS; item += THREADS) {
    uint row = item / DEPTH_QUADS;
    queries[row][item % DEPTH_QUADS] = load_q(head, min(first_query + row, QUERIES - 1), item % DEPTH_QUADS);
  }
  float tops[TILE_ROWS];
  float sums[TILE_ROWS];
  vec4 results[TILE_ROWS][SLICES];
  [[unroll]] for (uint i = 0u; i < TILE_ROWS; ++i) {
    tops[i] = -3.402823466e38;
    sums[i] = 0.0;
    [[unroll]] for (uint s = 0u; s < SLICES; ++s) results[i][s] = vec4(0.0);
  }

  [[dont_unroll]] for (uint first_key = 0u; first_key < KEYS; first_key += CHUNK) {
    share_loaded();
    barrier();
    start_loads(first_key, true);
    vec4 scores[TILE_ROWS];
    [[unroll]] for (uint i = 0u; i < TILE_ROWS; ++i) scores[i] = vec4(0.0);
    for (uint d = 0u; d < DEPTH_QUADS; ++d) {
      mat4 keys = transpose(staged_block(member, d));
      [[unroll]] for (uint i = 0u; i < TILE_ROWS; ++i) {
        vec4 q = queries[i * DOWN + first_row][d];
        [[unroll]] for (uint v = 0u; v < 4u; ++v) scores[i] = fma(vec4(q[v]), keys[v], scores[i]);
      }
    }
    bvec4 real = lessThan(first_key + 4u * member + uvec4(0, 1, 2, 3), uvec4(KEYS));
    [[unroll]] for (uint i = 0u; i < TILE_ROWS; ++i) {
      uint row = i * DOWN + first_row;
      vec4 score = masked(scores[i] * SCALE, head, min(first_query + row, QUERIES - 1), min(first_key / 4u + member, (KEYS - 1) / 4));
      scores[i] = mix(vec4(uintBitsToFloat(0xff800000u)), score, real);
#if MODE == ZERO_IF_UNDEFINED
      sums[i] += hide_undefined(scores[i]);
#endif
      partials[row][member] = max(max(scores[i].x, scores[i].y), max(scores[i].z, scores[i].w));
    }
    barrier();

    share_loaded();
    [[unroll]] for (uint i = 0u; i < TILE_ROWS; ++i) {
      uint row = i * DOWN + first_row;
      float before = tops[i];
      [[unroll]] for (uint other = 0u; other < ACROSS; ++other) tops[i] = max(tops[i], partials[row][other]);
      float fade = fade_below(before, tops[i]);
      vec4 weight = exp_below(scores[i], vec4(tops[i]));
      weights[row][member] = weight;
      sums[i] = sums[i] * fade + dot(weight, vec4(1.0));
      [[unroll]] for (uint s = 0u; s < SLICES; ++s) results[i][s] *= fade;
    }
    barrier();
    start_loads(first_key + CHUNK, false);
    for (uint other = 0u; other < ACROSS; ++other) {
      [[unroll]] for (uint s = 0u; s < SLICES; ++s) {
        mat4 values = staged_block(other, min(s * ACROSS + member, VALUE_QUADS - 1));
        [[unroll]] for (uint i = 0u; i < TILE_ROWS; ++i) {
          vec4 weight = weights[i * DOWN + first_row][other];
          [[unroll]] for (uint v = 0u; v < 4u; ++v) results[i][s] = fma(vec4(weight[v]), values[v], results[i][s]);
        }
      }
    }
    barrier();
  }

  [[unroll]] for (uint i = 0u; i < TILE_ROWS; ++i) partials[i * DOWN + first_row][member] = sums[i];
  barrier();
  [[unroll]] for (uint i = 0u; i < TILE_ROWS; ++i) {
    uint query = first_query + i * DOWN + first_row;
    float sum = 0.0;
    [[unroll]] for (uint other = 0u; other < ACROSS; ++other) sum += partials[i * DOWN + first_row][other];
    [[unroll]] for (uint s = 0u; s < SLICES; ++s) {
      uint quad = s * ACROSS + member;
      if (query < QUERIES && quad < VALUE_QUADS) finish(weighted_mean(results[i][s], sum), fetch(head, query, quad), head, query, quad);
    }
  }
}
