// Weights as halves, packed in the lanes' order. Each source of weights has these three names.

struct Weights { uvec4 words[W_WORDS]; };

Weights load_weights(uint batch, uint column, uint beside, uint step, uint k) {
  Weights weights;
  [[unroll]] for (uint i = 0u; i < W_WORDS; ++i) weights.words[i] = load_word(batch, column, beside, step, k, i, lane);
  return weights;
}

void put_weights(inout FragmentW w, Weights weights) {
  [[unroll]] for (uint i = 0u; i < W_WORDS; ++i) put_word(w, i, weights.words[i]);
}
