// Products with the accuracy of fp32. Each operand is the sum of a high and a low half, and three products of fragments
// leave out only low times low. Matrix units truncate their sums, so each such triple starts from zero.
//
// Halves have little range, so everything is scaled by powers of two: the weights for each k and each column when
// they are packed, and the activations by a factor that is a guess. A row for which it proves wrong is summed again.
// load_depth_factors gives a quad along K, and load_column_exponents one along the columns.

const int GUESSED_EXPONENT = 9;  // of the largest of the first activations, once scaled
const int KNOWN_EXPONENT = 13;   // of the largest that a row meets

struct Weights { uvec4 words[2 * W_WORDS]; };

int exponent_of(float x) { return (floatBitsToInt(x) >> 23) - 127; }
float factor_for(float top, int exponent) { return intBitsToFloat(min(exponent - exponent_of(top) + 127, 254) << 23); }
float guessed_factor(float top) { return factor_for(top > 0.0 ? top : 4.0, GUESSED_EXPONENT); }
vec4 power_of_two(ivec4 exponent) { return intBitsToFloat((clamp(exponent, -126, 127) + 127) << 23); }

// Whether a row whose largest activation is `top` keeps its digits and its range.
bool suits(float factor, float top) { return top == 0.0 || (top * factor >= 1.0 && top * factor < 65504.0); }

void split(vec4 x, out f16vec4 high, out f16vec4 low) {
  vec4 upper = uintBitsToFloat(floatBitsToUint(x) & 0xffffe000u);
  high = f16vec4(upper);
  // The low half of an infinity must not be NaN.
  low = max(f16vec4(float_sub(x, upper)), float16_t(-64.0));
}

Weights load_weights(uint batch, uint column, uint beside, uint step, uint k) {
  Weights weights;
  [[unroll]] for (uint i = 0u; i < 2 * W_WORDS; ++i) weights.words[i] = load_word(batch, column, beside, step, k, i, lane);
  return weights;
}

FragmentSum product_of(FragmentX x_high, FragmentX x_low, Weights weights) {
  FragmentW w_high, w_low;
  [[unroll]] for (uint i = 0u; i < W_WORDS; ++i) {
    put_word(w_high, i, weights.words[i]);
    put_word(w_low, i, weights.words[W_WORDS + i]);
  }
  FragmentSum part = MULTIPLY(x_low, w_high, FragmentSum(0.0));
  part = MULTIPLY(x_high, w_low, part);
  return MULTIPLY(x_high, w_high, part);
}

// Takes the factors out of total number `at`.
void unscale(Tile tile, uint at, int row_exponent) {
  uint quad = column_fragment(tile, at / SUM_RUNS % N) * (W_COLUMNS / 4) + SUM_PLACE(at % SUM_RUNS);
  ivec4 exponent = load_column_exponents(tile.batch, quad) - row_exponent;
  totals[at] = float_mul(float_mul(totals[at], power_of_two(exponent >> 1)), power_of_two(exponent - (exponent >> 1)));
}
