#if MODE == SOFTMAX || MODE == LOG_SOFTMAX
// The sum of exp(x - top).
struct State { vec4 top; vec4 sum; };

State combine(State a, State b) {
  vec4 top = max(a.top, b.top);
  return State(top, a.sum * exp_below(a.top, top) + b.sum * exp_below(b.top, top));
}

State turn(State state) { return State(state.top.yzwx, state.sum.yzwx); }
#else
#define State vec4

State combine(State a, State b) { return a + b; }

State turn(State state) { return state.yzwx; }
#endif
