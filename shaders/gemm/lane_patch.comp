// The activations of a workgroup in shared memory: for a convolution, the patch of the picture that its lines see,
// with the padding. Each input is then loaded and tested once, whatever the taps. A stage holds STAGE_STEPS steps, as
// layers of cells, and each thread loads TURNS pieces of it.

const uint STAGES = STEPS / STAGE_STEPS;
const uint PIECES = STAGE_QUADS / PIECE_QUADS;
const uint TURNS = (PIECES + THREADS - 1) / THREADS;

shared PatchQuad patch_quads[STAGE_QUADS * (STAGES > 1 ? 2 : 1)];
uint first_line;  // of the workgroup
uint line_places[M][X_RUNS];
Piece pieces[TURNS];
#if TWOFOLD
vec4 piece_factors[TURNS];
#endif

uint piece_number(uint turn) { return turn * THREADS + gl_SubgroupID * SUBGROUP + lane; }
bool has_piece(uint turn) { return (turn + 1u) * THREADS <= PIECES || piece_number(turn) < PIECES; }

// Its layer, row, column and place in the cell.
uvec4 piece_at(uint turn) {
  uint cell = has_piece(turn) ? piece_number(turn) / CELL_PIECES : PIECES / CELL_PIECES - 1;
  return uvec4(cell / (PATCH_PITCH * PATCH_HEIGHT), cell / PATCH_PITCH % PATCH_HEIGHT, cell % PATCH_PITCH, lane % CELL_PIECES);
}

void load_pieces(Tile tile, uint stage) {
  uint first_row = row_of_line(first_line);
  [[unroll]] for (uint turn = 0u; turn < TURNS; ++turn) {
    uvec4 at = piece_at(turn);
    uint sheet = CROSSES_SHEETS == 1 ? min((first_row + at.y) / SHEET_HEIGHT, SHEETS - 1) : first_row / SHEET_HEIGHT;
    uint y = min(first_row - sheet * SHEET_HEIGHT + at.y, SHEET_HEIGHT - 1);
    pieces[turn] = load_piece(tile.batch, stage, at.x, sheet, y, at.z, at.w);
#if TWOFOLD
    piece_factors[turn] = load_depth_factors(tile.batch, stage * STAGE_LAYERS + at.x, at.w);
#endif
  }
}

void find_places(Tile tile) {
  [[unroll]] for (uint m = 0u; m < M; ++m) {
    [[unroll]] for (uint i = 0u; i < X_RUNS; ++i) line_places[m][i] = place_of_line(line_at(tile, m, i), row_of_line(first_line));
  }
}

// Run i of fragment m of the activations, in fragment k of a step of a stage.
PatchQuad read_patch(uint stage, uint step, uint k, uint m, uint i) {
  uint block = k * FRAGMENT_K / (4 * X_UNIT);
  PatchQuad words = PatchQuad(0u);
  if (has_tap(step, block, x_quad(k, i))) {
    words = patch_quads[stage % 2u * STAGE_QUADS + line_places[m][i] + place_of_tap(step, block, x_quad(k, i))];
  }
  return words;
}
