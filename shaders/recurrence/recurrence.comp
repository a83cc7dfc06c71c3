// The steps of an RNN, a GRU or an LSTM. A team sums the gates of one quad of hidden values, and its first
// member applies them. A GRU that resets before its product takes two phases a step.

// What an item holds between turns: its hidden values in slots 0 and 1 by turns, and these.
const uint CELL = 2u;  // or a GRU's update gate
const uint RESET = 3u;
const uint CHUNKS = (QUADS + ACROSS - 1) / ACROSS;

uint batch_item;

#if WHOLE
shared vec4 held[4 * QUADS];
vec4 recall(uint slot, uint quad) { return held[slot * QUADS + quad]; }
void keep(uint slot, uint quad, vec4 x) { held[slot * QUADS + quad] = x; }
#else
vec4 recall(uint slot, uint quad) { return uintBitsToFloat(SCRATCH((batch_item * 4u + slot) * QUADS + quad)); }
void keep(uint slot, uint quad, vec4 x) { SCRATCH((batch_item * 4u + slot) * QUADS + quad) = floatBitsToUint(x); }
#endif

shared vec4 partials[GATES][THREADS];

void start(uint quad) {
  keep(0u, quad, load_first(batch_item, 0u, quad));
  if (MODE == LSTM) keep(CELL, quad, load_first(batch_item, 1u, quad));
}

vec4 next_hidden(vec4 x[GATES], vec4 sums[GATES], vec4 hidden, uint phase, uint quad) {
#if MODE == RNN
  return activation0(x[0] + sums[0]);
#elif MODE == LSTM
  vec4 cell = recall(CELL, quad);
  vec4 opened = activation0(x[0] + sums[0] + load_extra(0u, quad) * cell);
  vec4 kept = COUPLES == 1 ? 1.0 - opened : activation0(x[2] + sums[2] + load_extra(2u, quad) * cell);
  cell = kept * cell + opened * activation1(x[3] + sums[3]);
  keep(CELL, quad, cell);
  return activation0(x[1] + sums[1] + load_extra(1u, quad) * cell) * activation2(cell);
#else
  vec4 update = phase == 0u ? activation0(x[0] + sums[0]) : recall(CELL, quad);
  vec4 reset = activation0(x[1] + sums[1]);
  if (MODE == GRU && phase == 0u) {
    keep(CELL, quad, update);
    keep(RESET, quad, reset * hidden);
  }
  vec4 again = MODE == GRU ? sums[2] : reset * (sums[2] + load_extra(2u, quad));
  return (1.0 - update) * activation1(x[2] + again) + update * hidden;
#endif
}

void advance(uint turn, const uint phase, uint chunk) {
  uint step = REVERSE == 1 ? LENGTH - 1u - turn : turn;
  uint place = gl_LocalInvocationID.x % ACROSS;
  uint member = gl_LocalInvocationID.x / ACROSS;
  uint quad = min(chunk * ACROSS + place, QUADS - 1u);
  bool is_live = int(step) < load_length(batch_item).x;

  vec4 x[GATES], sums[GATES];
  [[unroll]] for (uint gate = 0u; gate < GATES; ++gate) {
    x[gate] = member == 0u ? load_input(step, batch_item, gate, quad) : vec4(0.0);
    sums[gate] = vec4(0.0);
  }
  for (uint from = member; is_live && from < QUADS; from += TEAM) {
    vec4 hidden = recall(phase == 0u ? turn % 2u : RESET, from);
    [[unroll]] for (uint i = 0u; i < 4u; ++i) {
      if (HIDDEN % 4 != 0 && 4u * from + i >= HIDDEN) continue;
      [[unroll]] for (uint gate = 0u; gate < GATES; ++gate) {
        if (PHASES == 1 || gate / 2u == phase) sums[gate] += hidden[i] * load_weight(4u * from + i, gate, quad);
      }
    }
  }
  [[unroll]] for (uint gate = 0u; gate < GATES; ++gate) partials[gate][gl_LocalInvocationID.x] = sums[gate];
  barrier();
  if (member > 0u || chunk * ACROSS + place >= QUADS) return;
  [[unroll]] for (uint other = 1u; other < TEAM; ++other) {
    [[unroll]] for (uint gate = 0u; gate < GATES; ++gate) sums[gate] += partials[gate][other * ACROSS + place];
  }
  vec4 hidden = recall(turn % 2u, quad);
  if (is_live) hidden = next_hidden(x, sums, hidden, phase, quad);
  if (phase + 1u < PHASES) return;
  keep(1u - turn % 2u, quad, hidden);
  finish(hidden, fetch(step, batch_item, 0u, quad), step, batch_item, 0u, quad);
  if (MODE == LSTM) finish(recall(CELL, quad), fetch(step, batch_item, 1u, quad), step, batch_item, 1u, quad);
}

void run(uint group) {
#if WHOLE
  batch_item = group;
  for (uint quad = gl_LocalInvocationID.x; quad < QUADS; quad += THREADS) start(quad);
  for (uint turn = 0u; turn < LENGTH; ++turn) {
    [[unroll]] for (uint phase = 0u; phase < PHASES; ++phase) {
      for (uint chunk = 0u; chunk < CHUNKS; ++chunk) {
        barrier();
        advance(turn, phase, chunk);
      }
    }
  }
#else
  batch_item = group / CHUNKS;
  uint quad = group % CHUNKS * ACROSS + gl_LocalInvocationID.x;
  if (this_round > 0u) {
    advance((this_round - 1u) / PHASES, (this_round - 1u) % PHASES, group % CHUNKS);
  } else if (gl_LocalInvocationID.x < ACROSS && quad < QUADS) {
    start(quad);
  }
#endif
}
