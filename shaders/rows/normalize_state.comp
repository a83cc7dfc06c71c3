#if MODE == SOFTMAX || MODE == LOG_SOFTMAX
// The sum of exp(x - top).
struct State { vec4 top; vec4 sum; };

State combine(State a, State b) {
  vec4 top = max(a.top, b.top);
  return State(top, a.sum * exp_below(a.top, top) + b.sum * exp_below(b.top, top));
}

State turn(State state) { return State(state.top.yzwx, state.sum.yzwx); }

#define IDENTITY State(vec4(-3.402823466e38), vec4(0.0))
#define FIRST_WORD(state) floatBitsToUint(state.top)
#define SECOND_WORD(state) floatBitsToUint(state.sum)
#define STATE_OF(first, second) State(uintBitsToFloat(first), uintBitsToFloat(second))
#else
#define State vec4
#define IDENTITY vec4(0.0)
#define FIRST_WORD(state) floatBitsToUint(state)
#define SECOND_WORD(state) uvec4(0u)
#define STATE_OF(first, second) uintBitsToFloat(first)

State combine(State a, State b) { return a + b; }

State turn(State state) { return state.yzwx; }
#endif
