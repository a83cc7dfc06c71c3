// Sums of exp(score - top), and of that times a slice of the values.

struct State { float top; float sum; vec4 values[SLICE_QUADS]; };

State combine(State a, State b) {
  float top = max(a.top, b.top);
  float of_a = fade_below(a.top, top);
  float of_b = fade_below(b.top, top);
  [[unroll]] for (uint i = 0u; i < SLICE_QUADS; ++i) a.values[i] = a.values[i] * of_a + b.values[i] * of_b;
  return State(top, a.sum * of_a + b.sum * of_b, a.values);
}
