// Matrix product on cooperative matrices, for convolutions too. Sizes that end in BLOCKS count 16s.
//
// A workgroup is DOWN x BESIDE x SPLIT subgroups. Each computes TILE_ROWS x TILE_COLUMNS over one of SPLIT
// parts of K, STAGE_BLOCKS at a time, with the next stage's loads in flight. B is packed in fragments. A is
// gathered into shared memory by load_a, eight halves at a time. The partial sums meet in shared memory,
// where the epilogue has coordinates. So this kernel need not know which lane holds what.

const uint GROUP_ROWS = DOWN * TILE_ROWS;
const uint GROUP_COLUMNS = BESIDE * TILE_COLUMNS;
const uint GROUPS_BESIDE = (QUADS * 4 + GROUP_COLUMNS - 1) / GROUP_COLUMNS;
const uint GROUPS_DOWN = (ROWS + GROUP_ROWS - 1) / GROUP_ROWS;
const uint COLUMN_BLOCKS = (QUADS + 3) / 4;
const uint STAGES = (DEPTH_BLOCKS + SPLIT * STAGE_BLOCKS - 1) / (SPLIT * STAGE_BLOCKS);
const bool RAGGED = STAGES * SPLIT * STAGE_BLOCKS != DEPTH_BLOCKS;

// Fragments of a tile, and of a stage.
const uint M = TILE_ROWS / FRAGMENT_M;
const uint N = TILE_COLUMNS / FRAGMENT_N;
const uint K = STAGE_BLOCKS * 16 / FRAGMENT_K;

// A staged row has one spare word, which spreads the rows of a fragment over the banks.
const uint STAGE_PITCH = STAGE_BLOCKS * 2 + 1;
const uint STAGE_WORDS = SPLIT * GROUP_ROWS * STAGE_PITCH;
const uint LOADERS = DOWN * BESIDE * SUBGROUP;
const uint OCTETS = GROUP_ROWS * STAGE_BLOCKS * 2;
const uint LOADS = (OCTETS + LOADERS - 1) / LOADERS;

// The epilogue takes PASS_ROWS of each tile at a time.
const uint PASS_QUADS = DOWN * PASS_ROWS * GROUP_COLUMNS / 4;
const uint ITEMS = (PASS_QUADS + THREADS - 1) / THREADS;

shared uvec4 words[max(BUFFERS * STAGE_WORDS, SPLIT * PASS_QUADS)];

uint batch, group_row, group_column;  // of the workgroup
uint down, beside, part;              // of the subgroup
uint thread;

FragmentB next_b[K][N];
uvec4 next_a[LOADS];

uint first_block(uint stage) { return (stage * SPLIT + part) * STAGE_BLOCKS; }
bool past_depth(uint stage, uint block) { return RAGGED && stage == STAGES - 1 && block >= DEPTH_BLOCKS; }

// Past the end of K, A is zero and B is any finite block.
void start_loads(uint stage) {
  [[unroll]] for (uint i = 0u; i < LOADS; ++i) {
    uint at = min(i * LOADERS + thread % LOADERS, OCTETS - 1);
    uint block = first_block(stage) + at / (2 * GROUP_ROWS);
    uint row = min(group_row + at / 2 % GROUP_ROWS, ROWS - 1);
    next_a[i] = uvec4(0u);
    if (!past_depth(stage, block)) next_a[i] = load_a(batch, row, block * 2 + at % 2);
  }
  [[unroll]] for (uint k = 0u; k < K; ++k) {
    uint wanted = first_block(stage) + k * FRAGMENT_K / 16;
    uint block = RAGGED ? min(wanted, DEPTH_BLOCKS - 1) : wanted;
    uint within = k * FRAGMENT_K % 16;
    [[unroll]] for (uint n = 0u; n < N; ++n) {
      uint column_block = min((group_column + beside * TILE_COLUMNS) / 16 + n * FRAGMENT_N / 16, COLUMN_BLOCKS - 1);
      uint start = ((batch * COLUMN_BLOCKS + column_block) * DEPTH_BLOCKS + block) * 32;
      coopMatLoad(next_b[k][n], WEIGHTS, WEIGHT_AT(start + n * FRAGMENT_N % 16 * 2 + within / 8), 2, COLUMN_MAJOR);
    }
  }
}

// A subgroup that stages for itself need not wait for the others.
void wait_for_loaders() {
  if (LOADERS == SUBGROUP) {
    subgroupBarrier();
  } else {
    barrier();
  }
}

void multiply(inout FragmentSum sums[M][N], uint stage) {
  FragmentB b[K][N] = next_b;
  uint staged = stage % BUFFERS * STAGE_WORDS + part * GROUP_ROWS * STAGE_PITCH;
  if (BUFFERS == 1 && stage > 0u) wait_for_loaders();
  [[unroll]] for (uint i = 0u; i < LOADS; ++i) {
    uint at = i * LOADERS + thread % LOADERS;
    if (OCTETS % LOADERS == 0 || at < OCTETS) {
      words[staged + at / 2 % GROUP_ROWS * STAGE_PITCH + at / (2 * GROUP_ROWS) * 2 + at % 2] = next_a[i];
    }
  }
  wait_for_loaders();
  if (stage + 1u < STAGES) start_loads(stage + 1u);
  [[unroll]] for (uint k = 0u; k < K; ++k) {
    [[unroll]] for (uint m = 0u; m < M; ++m) {
      FragmentA a;
      uint start = staged + (down * TILE_ROWS + m * FRAGMENT_M) * STAGE_PITCH + k * FRAGMENT_K / 8;
      coopMatLoad(a, words, start, STAGE_PITCH, ROW_MAJOR);
      [[unroll]] for (uint n = 0u; n < N; ++n) sums[m][n] = coopMatMulAdd(a, b[k][n], sums[m][n]);
    }
  }
}

// A pass lies in shared memory as [part][block of columns][row][quad], the order of the output.
uint row_at(uint pass, uint at) {
  uint row = at / 4 % (DOWN * PASS_ROWS);
  return group_row + row / PASS_ROWS * TILE_ROWS + pass * PASS_ROWS + row % PASS_ROWS;
}
uint quad_at(uint at) { return group_column / 4 + at / (4 * DOWN * PASS_ROWS) * 4 + at % 4; }

Operands operands[ITEMS];

void fetch_pass(uint pass) {
  [[unroll]] for (uint i = 0u; i < ITEMS; ++i) {
    uint at = i * THREADS + thread;
    if (at < PASS_QUADS) operands[i] = fetch(batch, min(row_at(pass, at), ROWS - 1), min(quad_at(at), QUADS - 1));
  }
}

void finish_pass(uint pass) {
  [[unroll]] for (uint i = 0u; i < ITEMS; ++i) {
    uint at = i * THREADS + thread;
    if (at >= PASS_QUADS || row_at(pass, at) >= ROWS || quad_at(at) >= QUADS) continue;
    vec4 sum = uintBitsToFloat(words[at]);
    [[unroll]] for (uint p = 1u; p < SPLIT; ++p) sum += uintBitsToFloat(words[p * PASS_QUADS + at]);
    finish(sum, operands[i], batch, row_at(pass, at), quad_at(at));
  }
}

void run(uint group) {
  batch = group / (GROUPS_BESIDE * GROUPS_DOWN);
  group_row = group / GROUPS_BESIDE % GROUPS_DOWN * GROUP_ROWS;
  group_column = group % GROUPS_BESIDE * GROUP_COLUMNS;
  uint subgroup = THREADS == SUBGROUP ? 0u : gl_SubgroupID;
  beside = subgroup % BESIDE;
  down = subgroup / BESIDE % DOWN;
  part = SPLIT == 1 ? 0u : subgroup / (BESIDE * DOWN);
  thread = subgroup * SUBGROUP + gl_SubgroupInvocationID;

  // Registers permitting, the epilogue's loads travel with the first stage's.
  const bool FETCH_EARLY = ITEMS <= 4;
  start_loads(0u);
  if (FETCH_EARLY) fetch_pass(0u);

  FragmentSum sums[M][N];
  [[unroll]] for (uint m = 0u; m < M; ++m) {
    [[unroll]] for (uint n = 0u; n < N; ++n) sums[m][n] = FragmentSum(0.0);
  }
  // Two stages a turn, so that the registers of one stage become those of the next without a copy.
  for (uint stage = 0u; stage + 1u < STAGES; stage += 2u) {
    multiply(sums, stage);
    multiply(sums, stage + 1u);
  }
  if (STAGES % 2 == 1) multiply(sums, STAGES - 1);

  [[unroll]] for (uint pass = 0u; pass < TILE_ROWS / PASS_ROWS; ++pass) {
    if (pass > 0u || !FETCH_EARLY) fetch_pass(pass);
    barrier();
    [[unroll]] for (uint m = 0u; m < PASS_ROWS / FRAGMENT_M; ++m) {
      [[unroll]] for (uint n = 0u; n < N; ++n) {
        uint block = beside * TILE_COLUMNS / 16 + n * FRAGMENT_N / 16;
        uint row = (block * DOWN + down) * PASS_ROWS + m * FRAGMENT_M;
        uint start = part * PASS_QUADS + row * 4 + n * FRAGMENT_N % 16 / 4;
        coopMatStore(sums[pass * PASS_ROWS / FRAGMENT_M + m][n], words, start, 4, ROW_MAJOR);
      }
    }
    barrier();
    finish_pass(pass);
  }
}
