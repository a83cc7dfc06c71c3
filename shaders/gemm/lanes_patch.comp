// As lanes_direct.comp, with the activations of lane_patch.comp. While a stage is multiplied, the next is on its way to the
// other buffer. All threads must call both functions.

Weights loaded[AHEAD + 1][ROLLED * N];

void start_w(uint slot, Tile tile, uint step, uint k) {
  [[unroll]] for (uint n = 0u; n < ROLLED * N; ++n) loaded[slot][n] = load_weights(W_AT(tile, step, fragment_at(k, n / N), n % N));
}

void store_pieces(uint stage) {
  [[unroll]] for (uint turn = 0u; turn < TURNS; ++turn) {
    uvec4 at = piece_at(turn);
    if (has_piece(turn)) store_piece(turn, stage % 2u * BUFFER_QUADS + place_of_piece(at.x, at.y, at.z, at.w));
  }
  barrier();
}

void start_product(Tile tile, uint part) {
  load_pieces(tile, 0u);
  [[unroll]] for (uint k = 1u; k <= AHEAD; ++k) start_w(k - 1u, tile, part, k - 1u);
}

void sum_stages(Tile tile, uint part) {
  store_pieces(0u);
  [[dont_unroll]] for (uint stage = 0u; stage < STAGES; ++stage) {
    if (stage + 1u < STAGES) load_pieces(tile, stage + 1u);
    [[dont_unroll]] for (uint turn = 0u; turn < STAGE_STEPS / SPLIT; ++turn) {
      uint step = stage * STAGE_STEPS + turn * SPLIT + part;
      [[unroll]] for (uint k = 0u; k < COLUMNS_K; ++k) {
        bool stays = k + AHEAD < COLUMNS_K;
        if (stays || STEPS > SPLIT) start_w(AHEAD, tile, stays ? step : step_after(step), (k + AHEAD) % COLUMNS_K);
        multiply(loaded[0], stage, turn * SPLIT + part, k);
        [[unroll]] for (uint slot = 1u; slot <= AHEAD; ++slot) loaded[slot - 1u] = loaded[slot];
      }
    }
    if (stage + 1u < STAGES) store_pieces(stage + 1u);
  }
}

// Sums every SPLIT-th step, beginning with number `part`.
void end_product(Tile tile, uint part) {
  find_places(tile);
  start_sums(tile, part);
#if TWOFOLD
  [[dont_unroll]] while (true) {
    sum_stages(tile, part);
    if (settle_rows(tile)) break;
    start_product(tile, part);
  }
#else
  sum_stages(tile, part);
#endif
  end_sums(tile);
}
