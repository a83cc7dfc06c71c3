// Weights as signed bytes, packed in the lanes' order, for matrices that take them as they are.

struct Weights { uint codes[CODE_WORDS]; };

Weights load_weights(uint batch, uint column, uint beside, uint step, uint k) {
  Weights weights;
  [[unroll]] for (uint i = 0u; i < CODE_WORDS; i += WORDS_AT_ONCE) {
    ivec4 words = load_codes(batch, column, beside, step, k, i / WORDS_AT_ONCE, lane);
    [[unroll]] for (uint j = 0u; j < WORDS_AT_ONCE; ++j) weights.codes[i + j] = uint(words[j]);
  }
  return weights;
}

void put_weights(inout FragmentW w, Weights weights) {
  [[unroll]] for (uint i = 0u; i < 4 * CODE_WORDS; ++i) w[i] = int8_t(weights.codes[i / 4u] >> i % 4u * 8u);
}

// They start by taking off what the activations' zero point will add.
FragmentSum first_sums(Tile tile, uint n, uint part) {
  FragmentSum sums;
  [[unroll]] for (uint i = 0u; i < SUM_RUNS; ++i) {
    ivec4 shift = load_shift(tile.batch, min(quad_at(tile, n * SUM_RUNS + i), PRODUCT_QUADS - 1));
    [[unroll]] for (uint j = 0u; j < 4u; ++j) sums[SUM_ELEMENTS[4 * i + j]] = part == 0u ? shift[j] : 0;
  }
  return sums;
}
