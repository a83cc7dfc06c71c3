// Weights as signed bytes, packed in the lanes' order, for matrices that take them as they are.

struct Weights { uint codes[CODE_WORDS]; };

Weights load_weights(uint batch, uint column, uint beside, uint step, uint k) {
  Weights weights;
  [[unroll]] for (uint i = 0u; i < CODE_WORDS; ++i) weights.codes[i] = load_codes(batch, column, beside, step, k, i, lane);
  return weights;
}

void put_weights(inout FragmentW w, Weights weights) {
  [[unroll]] for (uint i = 0u; i < 4 * CODE_WORDS; ++i) w[i] = int8_t(weights.codes[i / 4u] >> i % 4u * 8u);
}
