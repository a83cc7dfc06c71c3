// Matrix product in vector code, for convolutions too: load_a gathers the implicit matrix. A thread computes
// TILE_ROWS rows by TILE_QUADS quads of columns, and the TEAM threads that share a tile each take a part of K.
// load_b gives a 4 x 4 block as four vectors, along K in the DOT form and along the columns in the fma form.
const uint DOWN = ACROSS / BESIDE;  // tiles of a workgroup along the rows; BESIDE of them lie along the columns
const uint GROUPS_BESIDE = (QUADS + BESIDE * TILE_QUADS - 1) / (BESIDE * TILE_QUADS);
const uint GROUPS_DOWN = (ROWS + DOWN * TILE_ROWS - 1) / (DOWN * TILE_ROWS);
const uint STEPS = (DEPTH_QUADS + TEAM - 1) / TEAM;
const uint TILE = TILE_ROWS * TILE_QUADS;

uint batch;
uint first_row;
uint first_quad;

// Neighbouring threads take neighbouring rows and quads.
uint tile_row(uint i) { return first_row + i * DOWN; }
uint tile_quad(uint j) { return first_quad + j * BESIDE; }
Operands fetch_for(uint at) {
  return fetch(batch, min(tile_row(at / TILE_QUADS), ROWS - 1), min(tile_quad(at % TILE_QUADS), QUADS - 1));
}

void multiply(inout State state, uint step) {
  uint k = step * TEAM + team_member();
  bool inside = DEPTH_QUADS % TEAM == 0 || k < DEPTH_QUADS;
  if (!inside) k = DEPTH_QUADS - 1;
  vec4 a[TILE_ROWS];
  [[unroll]] for (uint i = 0u; i < TILE_ROWS; ++i) a[i] = load_a(batch, min(tile_row(i), ROWS - 1), k);
  [[unroll]] for (uint j = 0u; j < TILE_QUADS; ++j) {
    mat4 b = load_b(batch, min(tile_quad(j), QUADS - 1), k);
    [[unroll]] for (uint i = 0u; i < TILE_ROWS; ++i) {
      vec4 sum = state.sums[i * TILE_QUADS + j];
#if DOT
      sum += vec4(dot(a[i], b[0]), dot(a[i], b[1]), dot(a[i], b[2]), dot(a[i], b[3]));
#else
      [[unroll]] for (uint v = 0u; v < 4u; ++v) sum = fma(vec4(a[i][v]), b[v], sum);
#endif
      state.sums[i * TILE_QUADS + j] = mix(state.sums[i * TILE_QUADS + j], sum, bvec4(inside));
    }
  }
}

void run(uint group) {
  batch = group / (GROUPS_BESIDE * GROUPS_DOWN);
  first_row = group / GROUPS_BESIDE % GROUPS_DOWN * (DOWN * TILE_ROWS) + team_index() / BESIDE;
  first_quad = group % GROUPS_BESIDE * (BESIDE * TILE_QUADS) + team_index() % BESIDE;
  Operands early = fetch_for(team_member() % TILE);

  State state;
  [[unroll]] for (uint at = 0u; at < TILE; ++at) state.sums[at] = vec4(0.0);
  for (uint step = 0u; step < STEPS / UNROLL * UNROLL; step += UNROLL) {
    [[unroll]] for (uint i = 0u; i < UNROLL; ++i) multiply(state, step + i);
  }
  [[unroll]] for (uint step = STEPS / UNROLL * UNROLL; step < STEPS; ++step) multiply(state, step);
  state = team_total(state);

  // The members share out the tile's stores.
  [[unroll]] for (uint first = 0u; first < TILE; first += TEAM) {
    uint at = first + team_member();
    vec4 sum = state.sums[first];
    [[unroll]] for (uint i = 1u; i < min(TEAM, TILE - first); ++i) {
      if (team_member() == i) sum = state.sums[first + i];
    }
    uint row = tile_row(at / TILE_QUADS);
    uint quad = tile_quad(at % TILE_QUADS);
    if (at < TILE && row < ROWS && quad < QUADS) finish(sum, first == 0u ? early : fetch_for(at), batch, row, quad);
  }
}
