// A second operand that is no constant. load_b gives a quad of halves along its depth.

struct Weights { uvec2 quads[W_RUNS]; };

Weights load_weights(uint batch, uint column, uint beside, uint step, uint k) {
  Weights weights;
  [[unroll]] for (uint i = 0u; i < W_RUNS; ++i) {
    uint quad = (step * K + k) * (FRAGMENT_K / 4) + W_PLACE(i) * X_RUN / 4;
    weights.quads[i] = load_b(batch, in_order(SUM_ORDER, (column + beside) * W_COLUMNS + W_ROW(i)), quad);
  }
  return weights;
}

void put_weights(inout FragmentW w, Weights weights) {
  [[unroll]] for (uint i = 0u; i < W_RUNS; ++i) {
    [[unroll]] for (uint j = 0u; j < X_RUN; ++j) w[W_ELEMENTS[i * X_RUN + j]] = halves_of(weights.quads[i])[X_RUN == 4 ? j : W_PLACE(i) % 4];
  }
}
