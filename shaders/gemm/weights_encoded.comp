// Weights as codes. Set into the low bits of the half 1024, a code counts units, so two decode in a few
// instructions. A word of `units` is a scale, and the zero point in that same form.

struct Weights { uint codes[CODE_WORDS]; uint units[W_RUNS]; };

Weights load_weights(uint batch, uint column, uint beside, uint step, uint k) {
  Weights weights;
  [[unroll]] for (uint i = 0u; i < CODE_WORDS; ++i) weights.codes[i] = load_codes(batch, column, beside, step, k, i, lane);
  [[unroll]] for (uint i = 0u; i < W_RUNS; ++i) weights.units[i] = load_units(batch, column, beside, step, k, W_ROW(i));
  return weights;
}

void put_weights(inout FragmentW w, Weights weights) {
  const uint PAIRS = 16 / CODE_BITS;
  const uint MASK = ((1u << CODE_BITS) - 1u) * 0x10001u;
  [[unroll]] for (uint i = 0u; i < W_RUNS * X_RUN / 2; ++i) {
    f16vec2 first = unpackFloat2x16(weights.units[2u * i / X_RUN]);
    f16vec2 second = unpackFloat2x16(weights.units[(2u * i + 1u) / X_RUN]);
    precise f16vec2 steps = unpackFloat2x16((weights.codes[i / PAIRS] >> i % PAIRS * CODE_BITS & MASK) | 0x64006400u) - f16vec2(first.y, second.y);
    f16vec2 pair = steps * f16vec2(first.x, second.x);
    w[W_ELEMENTS[2u * i]] = pair.x;
    w[W_ELEMENTS[2u * i + 1u]] = pair.y;
  }
}
