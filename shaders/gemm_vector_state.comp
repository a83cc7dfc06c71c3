// A thread's TILE_ROWS x TILE_QUADS sums.
struct State { vec4 sums[TILE_ROWS * TILE_QUADS]; };

State combine(State a, State b) {
  [[unroll]] for (uint i = 0u; i < TILE_ROWS * TILE_QUADS; ++i) a.sums[i] += b.sums[i];
  return a;
}
