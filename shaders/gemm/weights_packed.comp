// Weights as halves, packed in the lanes' order. Each source of weights has these three names.

struct Weights { uvec4 words[W_WORDS]; };

Weights load_weights(uint batch, uint column, uint depth) {
  uint start = ((batch * COLUMN_FRAGMENTS + column) * DEPTH_FRAGMENTS + depth) * (W_WORDS * SUBGROUP) + lane;
  Weights weights;
  [[unroll]] for (uint i = 0u; i < W_WORDS; ++i) weights.words[i] = WEIGHTS(start + i * SUBGROUP);
  return weights;
}

void put_weights(inout FragmentW w, Weights weights) {
  [[unroll]] for (uint i = 0u; i < W_WORDS; ++i) put_word(w, i, weights.words[i]);
}
