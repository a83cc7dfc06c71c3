// The activations of a workgroup in shared memory: for a convolution, the patch of the picture that its lines see,
// with the padding. Each input is then loaded and tested once, whatever the taps. A stage holds STAGE_STEPS steps, as
// layers of cells, and each thread loads TURNS pieces of it.

const uint STAGES = STEPS / STAGE_STEPS;
const uint PIECES = STAGE_QUADS / PIECE_QUADS;
const uint TURNS = (PIECES + THREADS - 1) / THREADS;

shared PatchQuad patch_quads[SHARED_QUADS];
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
    [[unroll]] for (uint i = 0u; i < X_RUNS; ++i) {
      line_places[m][i] = place_of_line(HYBRID == 1 ? tile.row + m * X_ROWS : line_at(tile, m, i), row_of_line(first_line));
    }
  }
}

// Where run i of fragment m of the activations starts, in fragment k of a step of a stage.
uint place_of_run(uint stage, uint step, uint k, uint m, uint i) {
  uint quad = HYBRID == 1 ? k * FRAGMENT_K / X_UNIT % 4u : x_quad(k, i);
  return stage % 2u * BUFFER_QUADS + line_places[m][i] + place_of_tap(step, k * FRAGMENT_K / (4 * X_UNIT), quad);
}

PatchQuad read_patch(uint stage, uint step, uint k, uint m, uint i) {
  PatchQuad words = PatchQuad(0u);
  if (has_tap(step, k * FRAGMENT_K / (4 * X_UNIT), x_quad(k, i))) words = patch_quads[place_of_run(stage, step, k, m, i)];
  return words;
}

// A step's fragments go in COLUMNS_K columns of ROLLED, one from each row of the kernel. This is the number in the step.
const uint COLUMNS_K = K / ROLLED;
uint fragment_at(uint column, uint row) { return (column / ROW_FRAGMENTS * ROLLED + row) * ROW_FRAGMENTS + column % ROW_FRAGMENTS; }
