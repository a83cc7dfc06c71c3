// Attention with an online softmax, on cooperative matrices. A workgroup takes TILE_ROWS queries of one head,
// and the keys CHUNK_BLOCKS blocks of 16 at a time: scores, then weights, then their product with the values,
// each through shared memory. MEMBERS threads look after each query.
//
// Fragments never reach past a tensor. Instead, the last block of queries or keys is moved back to overlap
// the one before, and what it repeats is left out.

const uint SUBGROUPS = THREADS / SUBGROUP;
const uint MEMBERS = THREADS / TILE_ROWS;
const uint GROUPS_DOWN = (QUERIES + TILE_ROWS - 1) / TILE_ROWS;
const uint KEY_BLOCKS = (KEYS + 15) / 16;
const uint CHUNK_QUADS = CHUNK_BLOCKS * 4;
const uint M = TILE_ROWS / FRAGMENT_M;
const uint K = DEPTH / FRAGMENT_K;
const uint SCORE_ITEMS = (CHUNK_QUADS + MEMBERS - 1) / MEMBERS;
const uint VALUE_ITEMS = (VALUE_QUADS + MEMBERS - 1) / MEMBERS;

// The spare words at the end of each row spread a fragment's rows over the banks.
const uint SCORE_PITCH = CHUNK_QUADS + 2;
const uint WEIGHT_PITCH = CHUNK_QUADS + 2;
const uint PRODUCT_PITCH = VALUE_QUADS + 2;
shared vec4 scores[TILE_ROWS * SCORE_PITCH];
shared vec4 products[TILE_ROWS * PRODUCT_PITCH];
shared uvec2 weights[TILE_ROWS * WEIGHT_PITCH];
shared float partials[TILE_ROWS][MEMBERS];

uint head;
FragmentA q[M][K];

uint first_key(uint block) { return min(block * 16, KEYS - 16); }

void score_chunk(uint chunk) {
  const uint FRAGMENTS = CHUNK_BLOCKS * 16 / FRAGMENT_N;
  [[unroll]] for (uint first = 0u; first < FRAGMENTS; first += SUBGROUPS) {
    uint column = min(first + gl_SubgroupID, FRAGMENTS - 1) * FRAGMENT_N;
    FragmentB keys[K];
    [[unroll]] for (uint k = 0u; k < K; ++k) load_k(keys[k], head, first_key(chunk + column / 16) + column % 16, k);
    [[unroll]] for (uint m = 0u; m < M; ++m) {
      FragmentSum sum = FragmentSum(0.0);
      [[unroll]] for (uint k = 0u; k < K; ++k) sum = coopMatMulAdd(q[m][k], keys[k], sum);
      if (first + gl_SubgroupID < FRAGMENTS) {
        coopMatStore(sum, scores, m * FRAGMENT_M * SCORE_PITCH + column / 4, SCORE_PITCH, ROW_MAJOR);
      }
    }
  }
}

void weigh_values(uint chunk) {
  const uint STEPS = CHUNK_BLOCKS * 16 / FRAGMENT_K;
  for (uint n = gl_SubgroupID; n < VALUE_QUADS * 4 / FRAGMENT_N; n += SUBGROUPS) {
    FragmentB values[STEPS];
    [[unroll]] for (uint k = 0u; k < STEPS; ++k) {
      load_v(values[k], head, first_key(chunk + k * FRAGMENT_K / 16) + k * FRAGMENT_K % 16, n);
    }
    [[unroll]] for (uint m = 0u; m < M; ++m) {
      FragmentSum sum = FragmentSum(0.0);
      [[unroll]] for (uint k = 0u; k < STEPS; ++k) {
        FragmentA a;
        coopMatLoad(a, weights, m * FRAGMENT_M * WEIGHT_PITCH + k * FRAGMENT_K / 4, WEIGHT_PITCH, ROW_MAJOR);
        sum = coopMatMulAdd(a, values[k], sum);
      }
      coopMatStore(sum, products, m * FRAGMENT_M * PRODUCT_PITCH + n * FRAGMENT_N / 4, PRODUCT_PITCH, ROW_MAJOR);
    }
  }
}

// The scaled and masked scores of four keys, and -infinity for keys that are repeated or do not exist.
vec4 score_at(uint chunk, uint row, uint query, uint quad) {
  uint block = chunk + quad / 4;
  uint key = first_key(block) + quad % 4 * 4;
  vec4 score = masked(scores[row * SCORE_PITCH + min(quad, CHUNK_QUADS - 1)] * SCALE, head, query, key);
  bvec4 fresh = greaterThanEqual(key + uvec4(0, 1, 2, 3), uvec4(quad < CHUNK_QUADS ? block * 16 : KEYS));
  return mix(vec4(uintBitsToFloat(0xff800000u)), score, fresh);
}

void run(uint group) {
  head = group / GROUPS_DOWN;
  uint own_query = group % GROUPS_DOWN * TILE_ROWS;
  uint first_query = min(own_query, QUERIES - TILE_ROWS);
  uint thread = gl_SubgroupID * SUBGROUP + gl_SubgroupInvocationID;
  uint row = thread / MEMBERS;
  uint member = thread % MEMBERS;
  uint query = first_query + row;
  [[unroll]] for (uint m = 0u; m < M; ++m) {
    [[unroll]] for (uint k = 0u; k < K; ++k) load_q(q[m][k], head, first_query + m * FRAGMENT_M, k);
  }

  float top = -3.402823466e38;
  float sum = 0.0;
  vec4 result[VALUE_ITEMS];
  [[unroll]] for (uint i = 0u; i < VALUE_ITEMS; ++i) result[i] = vec4(0.0);

  for (uint chunk = 0u; chunk < KEY_BLOCKS; chunk += CHUNK_BLOCKS) {
    score_chunk(chunk);
    barrier();

    vec4 score[SCORE_ITEMS];
    vec4 highest = vec4(top);
    [[unroll]] for (uint i = 0u; i < SCORE_ITEMS; ++i) {
      score[i] = score_at(chunk, row, query, i * MEMBERS + member);
#if MODE == ZERO_IF_UNDEFINED
      sum += hide_undefined(score[i]);
#endif
      highest = max(highest, score[i]);
    }
    partials[row][member] = max(max(highest.x, highest.y), max(highest.z, highest.w));
    barrier();

    float before = top;
    [[unroll]] for (uint i = 0u; i < MEMBERS; ++i) top = max(top, partials[row][i]);
    float fade = fade_below(before, top);
    sum *= fade;
    [[unroll]] for (uint i = 0u; i < SCORE_ITEMS; ++i) {
      vec4 weight = exp_below(score[i], vec4(top));
      sum += dot(weight, vec4(1.0));
      uint quad = i * MEMBERS + member;
      if (quad < CHUNK_QUADS) weights[row * WEIGHT_PITCH + quad] = pack_half4(weight);
    }
    barrier();

    partials[row][member] = sum;
    weigh_values(chunk);
    barrier();

    [[unroll]] for (uint i = 0u; i < VALUE_ITEMS; ++i) {
      result[i] = result[i] * fade + products[row * PRODUCT_PITCH + min(i * MEMBERS + member, VALUE_QUADS - 1)];
    }
  }

  sum = 0.0;
  [[unroll]] for (uint i = 0u; i < MEMBERS; ++i) sum += partials[row][i];
  [[unroll]] for (uint i = 0u; i < VALUE_ITEMS; ++i) {
    uint quad = i * MEMBERS + member;
    if (query >= own_query && quad < VALUE_QUADS) {
      finish(weighted_mean(result[i], sum), fetch(head, query, quad), head, query, quad);
    }
  }
}
