// Matrix product in vector code, with both operands passing through shared memory. A stage is STAGE_QUADS
// quads of K, and its loads travel while the stage before it is multiplied. A thread computes TILE_ROWS rows by
// TILE_QUADS quads of columns, and the TEAM threads that share a tile each take a part of every stage.

const uint ACROSS = DOWN * BESIDE;  // tiles of a workgroup
const uint TEAM = THREADS / ACROSS;
const uint GROUP_ROWS = DOWN * TILE_ROWS;
const uint GROUP_QUADS = BESIDE * TILE_QUADS;
const uint GROUPS_BESIDE = (QUADS + GROUP_QUADS - 1) / GROUP_QUADS;
const uint GROUPS_DOWN = (ROWS + GROUP_ROWS - 1) / GROUP_ROWS;
const uint STAGES = (DEPTH_QUADS + STAGE_QUADS - 1) / STAGE_QUADS;
const uint TILE = TILE_ROWS * TILE_QUADS;

// A is [quad of K][row], and B is [block of 4 quads][k][quad]. The padding keeps neighbours in different banks.
const uint A_STRIDE = GROUP_ROWS + 2;
const uint B_STRIDE = 16 * STAGE_QUADS + 4;
const uint B_START = STAGE_QUADS * A_STRIDE;
shared vec4 pool[POOL];

const uint A_ITEMS = GROUP_ROWS * STAGE_QUADS;
const uint B_ITEMS = GROUP_QUADS * 4 * STAGE_QUADS;
const uint A_TURNS = (A_ITEMS + THREADS - 1) / THREADS;
const uint B_TURNS = (B_ITEMS + THREADS - 1) / THREADS;

#define thread gl_LocalInvocationID.x
uint batch, first_row, first_quad;
vec4 next_a[A_TURNS], next_b[B_TURNS];
vec4 sums[TILE];

// Four neighbouring threads load one block of 16 values.
uint a_item(uint turn) { return A_ITEMS % THREADS == 0 ? turn * THREADS + thread : min(turn * THREADS + thread, A_ITEMS - 1); }
uint b_item(uint turn) { return B_ITEMS % THREADS == 0 ? turn * THREADS + thread : min(turn * THREADS + thread, B_ITEMS - 1); }
uint a_row(uint item) { return item / 4u % GROUP_ROWS; }
uint a_depth(uint item) { return item / (4 * GROUP_ROWS) * 4u + item % 4u; }

void start_loads(uint stage) {
  [[unroll]] for (uint turn = 0u; turn < A_TURNS; ++turn) {
    uint k = stage * STAGE_QUADS + a_depth(a_item(turn));
    next_a[turn] = load_a(batch, min(first_row + a_row(a_item(turn)), ROWS - 1), min(k, DEPTH_QUADS - 1));
    if (DEPTH_QUADS % STAGE_QUADS != 0 && k >= DEPTH_QUADS) next_a[turn] = vec4(0.0);
  }
  [[unroll]] for (uint turn = 0u; turn < B_TURNS; ++turn) {
    uint item = b_item(turn);
    uint k = stage * (4 * STAGE_QUADS) + item / 4u % (4 * STAGE_QUADS);
    uint quad = first_quad + item / (16 * STAGE_QUADS) * 4u + item % 4u;
    next_b[turn] = load_b(batch, min(quad, QUADS - 1), min(k, DEPTH - 1));
    if (DEPTH % (4 * STAGE_QUADS) != 0 && k >= DEPTH) next_b[turn] = vec4(0.0);
  }
}

void share_loaded() {
  [[unroll]] for (uint turn = 0u; turn < A_TURNS; ++turn) {
    uint item = turn * THREADS + thread;
    if (A_ITEMS % THREADS == 0 || item < A_ITEMS) pool[a_depth(item) * A_STRIDE + a_row(item)] = next_a[turn];
  }
  [[unroll]] for (uint turn = 0u; turn < B_TURNS; ++turn) {
    uint item = turn * THREADS + thread;
    if (B_ITEMS % THREADS == 0 || item < B_ITEMS) pool[B_START + item + item / (16 * STAGE_QUADS) * 4u] = next_b[turn];
  }
}

// Neighbouring threads take neighbouring rows and quads.
uint tile_row(uint place, uint i) { return place / BESIDE + i * DOWN; }
uint tile_quad(uint place, uint j) { return place % BESIDE + j * BESIDE; }

void multiply(uint k) {
  vec4 a[TILE_ROWS];
  [[unroll]] for (uint i = 0u; i < TILE_ROWS; ++i) a[i] = pool[k * A_STRIDE + tile_row(thread % ACROSS, i)];
  [[unroll]] for (uint v = 0u; v < 4u; ++v) {
    [[unroll]] for (uint j = 0u; j < TILE_QUADS; ++j) {
      uint quad = tile_quad(thread % ACROSS, j);
      vec4 b = pool[B_START + quad / 4u * B_STRIDE + (4u * k + v) * 4u + quad % 4u];
      [[unroll]] for (uint i = 0u; i < TILE_ROWS; ++i) sums[i * TILE_QUADS + j] = fma(vec4(a[i][v]), b, sums[i * TILE_QUADS + j]);
    }
  }
}

// The sums pass through shared memory too, PASS_ITEMS of each tile at a time, and a team shares out their totals.
void finish_tiles() {
  const uint ITEMS = (PASS_ITEMS + TEAM - 1) / TEAM;
  uint place = thread % ACROSS;
  [[dont_unroll]] for (uint pass = 0u; pass < TILE / PASS_ITEMS; ++pass) {
    uint rows[ITEMS], quads[ITEMS];
    Operands operands[ITEMS];
    [[unroll]] for (uint i = 0u; i < ITEMS; ++i) {
      uint at = pass * PASS_ITEMS + i * TEAM + thread / ACROSS;
      rows[i] = first_row + tile_row(place, at / TILE_QUADS);
      quads[i] = first_quad + tile_quad(place, at % TILE_QUADS);
      operands[i] = fetch(batch, min(rows[i], ROWS - 1), min(quads[i], QUADS - 1));
    }
    barrier();
    [[unroll]] for (uint at = 0u; at < TILE; ++at) {
      if (at / PASS_ITEMS == pass) pool[at % PASS_ITEMS * THREADS + thread] = sums[at];
    }
    barrier();
    [[unroll]] for (uint i = 0u; i < ITEMS; ++i) {
      uint item = i * TEAM + thread / ACROSS;
      if ((PASS_ITEMS % TEAM != 0 && item >= PASS_ITEMS) || rows[i] >= ROWS || quads[i] >= QUADS) continue;
      vec4 total = pool[item * THREADS + place];
      [[unroll]] for (uint member = 1u; member < TEAM; ++member) total += pool[item * THREADS + member * ACROSS + place];
      finish(total, operands[i], batch, rows[i], quads[i]);
    }
  }
}

void run(uint group) {
  batch = group / (GROUPS_BESIDE * GROUPS_DOWN);
  first_row = group / GROUPS_BESIDE % GROUPS_DOWN * GROUP_ROWS;
  first_quad = group % GROUPS_BESIDE * GROUP_QUADS;
  start_loads(0u);
  [[unroll]] for (uint at = 0u; at < TILE; ++at) sums[at] = vec4(0.0);
  [[dont_unroll]] for (uint stage = 0u; stage < STAGES; ++stage) {
    if (stage > 0u) barrier();
    share_loaded();
    barrier();
    // The last stage loads itself again, since a branch here would make the compiler wait for the loads.
    if (STAGES > 1) start_loads(min(stage + 1u, STAGES - 1));
    [[unroll]] for (uint i = 0u; i < STAGE_QUADS / TEAM; ++i) multiply(i * TEAM + thread / ACROSS);
  }
  finish_tiles();
}
