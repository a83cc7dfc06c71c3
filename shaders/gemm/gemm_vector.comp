// Matrix product in vector code, for convolutions too: load_a gathers the implicit matrix. A thread computes
// TILE_ROWS rows by TILE_QUADS quads of columns, and the TEAM threads that share a tile each take a part of K.
// load_b gives a 4 x 4 block as four vectors, along K in the DOT form and along the columns in the fma form.

const uint ACROSS = THREADS / TEAM;  // tiles of a workgroup: DOWN along the rows, BESIDE along the columns
const uint DOWN = ACROSS / BESIDE;
const uint GROUPS_BESIDE = (QUADS + BESIDE * TILE_QUADS - 1) / (BESIDE * TILE_QUADS);
const uint GROUPS_DOWN = (ROWS + DOWN * TILE_ROWS - 1) / (DOWN * TILE_ROWS);
const uint WHOLE_STEPS = DEPTH_QUADS / TEAM;
const uint TILE = TILE_ROWS * TILE_QUADS;
const uint ITEMS = (TILE + TEAM - 1) / TEAM;  // of its tile that a thread finishes

uint batch, first_row, first_quad, member;
vec4 sums[TILE];

// Neighbouring threads take neighbouring rows and quads.
uint tile_row(uint i) { return first_row + i * DOWN; }
uint tile_quad(uint j) { return first_quad + j * BESIDE; }
Operands fetch_for(uint at) {
  return fetch(batch, min(tile_row(at / TILE_QUADS), ROWS - 1), min(tile_quad(at % TILE_QUADS), QUADS - 1));
}

void multiply(uint step) {
  uint k = step * TEAM + member;
  vec4 a[TILE_ROWS];
  [[unroll]] for (uint i = 0u; i < TILE_ROWS; ++i) a[i] = load_a(batch, min(tile_row(i), ROWS - 1), k);
  [[unroll]] for (uint j = 0u; j < TILE_QUADS; ++j) {
    mat4 b = load_b(batch, min(tile_quad(j), QUADS - 1), k);
    [[unroll]] for (uint i = 0u; i < TILE_ROWS; ++i) {
      uint at = i * TILE_QUADS + j;
#if DOT
      sums[at] += vec4(dot(a[i], b[0]), dot(a[i], b[1]), dot(a[i], b[2]), dot(a[i], b[3]));
#else
      [[unroll]] for (uint v = 0u; v < 4u; ++v) sums[at] = fma(vec4(a[i][v]), b[v], sums[at]);
#endif
    }
  }
}

// Leaves in sums[i] the team's total for item i * TEAM + member of the tile, where there is such an item.
#if TEAM > 1 && TILE_ROWS * TILE_QUADS > 1
shared vec4 partials[TILE][THREADS];
#endif
void share_totals() {
#if TEAM > 1 && TILE_ROWS * TILE_QUADS > 1
  [[unroll]] for (uint at = 0u; at < TILE; ++at) partials[at][gl_LocalInvocationID.x] = sums[at];
  barrier();
  // In a team with more members than items, several first sum a part each.
  const uint SUMMED = min(TEAM, TILE);
  uint first = member / TILE * TILE * ACROSS + gl_LocalInvocationID.x % ACROSS;
  [[unroll]] for (uint i = 0u; i < ITEMS; ++i) {
    uint at = i * TEAM + member % TILE;
    sums[i] = partials[at][first];
    [[unroll]] for (uint other = 1u; other < SUMMED; ++other) sums[i] += partials[at][first + other * ACROSS];
  }
#endif
#if TEAM > TILE_ROWS * TILE_QUADS
  sums[0] = column_total(sums[0], TILE * ACROSS, TEAM / TILE);
#endif
}

void run(uint group) {
  uint place = gl_LocalInvocationID.x % ACROSS;
  member = TEAM == 1 ? 0u : gl_LocalInvocationID.x / ACROSS;
  batch = group / (GROUPS_BESIDE * GROUPS_DOWN);
  first_row = group / GROUPS_BESIDE % GROUPS_DOWN * (DOWN * TILE_ROWS) + place / BESIDE;
  first_quad = group % GROUPS_BESIDE * (BESIDE * TILE_QUADS) + place % BESIDE;
  Operands operands[ITEMS];
  operands[0] = fetch_for(member % TILE);

#if STAGES_ROW
  stage_row();
#endif
  [[unroll]] for (uint at = 0u; at < TILE; ++at) sums[at] = vec4(0.0);
  const uint LOOPED = WHOLE_STEPS / UNROLL * UNROLL;
  [[dont_unroll]] for (uint step = 0u; step < LOOPED; step += UNROLL) {
    [[unroll]] for (uint i = 0u; i < UNROLL; ++i) multiply(step + i);
  }
  [[unroll]] for (uint step = LOOPED; step < WHOLE_STEPS; ++step) multiply(step);
  if (member < DEPTH_QUADS % TEAM) multiply(WHOLE_STEPS);

  [[unroll]] for (uint i = 1u; i < ITEMS; ++i) operands[i] = fetch_for(i * TEAM + member);
  share_totals();
  [[unroll]] for (uint i = 0u; i < ITEMS; ++i) {
    uint at = i * TEAM + member;
    uint row = tile_row(at / TILE_QUADS);
    uint quad = tile_quad(at % TILE_QUADS);
    if (at < TILE && row < ROWS && quad < QUADS) finish(sums[i], operands[i], batch, row, quad);
  }
}
