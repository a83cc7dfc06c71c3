// A workgroup's results as halves in shared memory, for a sequel that computes the next anchor from them. Once they
// are written, all threads call its `run_sequel`, which needs a barrier before it reads them.

const uint KEPT_LINES = DOWN * TILE_ROWS;
const uint KEPT_QUADS = BESIDE * TILE_COLUMNS / 4;

// In blocks of four quads. A spare line after each spreads the banks. They take the place of a patch.
#if PATCHED
#define kept patch_quads
#else
shared uvec2 kept[SHARED_QUADS];
#endif
uvec2 first_kept;  // line and quad

uint place_of_kept(uint line, uint block) { return (block * (KEPT_LINES + 1) + line) * 4u; }

// At the place that `finish` was given.
void keep_result(vec4 value, uint batch, uint row, uint below, uint block, uint beside, uint quad) {
  kept[place_of_kept(row - first_kept.x, block - first_kept.y / 4u) + quad + place_of_kept(below, beside)] = TO_KEPT(value);
}
